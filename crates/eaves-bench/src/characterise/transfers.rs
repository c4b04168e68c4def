//! The ECM model's rows of a machine file.

use eaves_kernel::Precision;
use eaves_machine::{Bandwidth, Level, MachineFile, Transfer};

use super::Survey;
use super::hierarchy::WorkingSet;
use crate::throughput::{Effort, Rates, Request, Tuning};
use crate::{BenchError, Budget, Capacity, Host};

const KERNELS: [&str; 5] = ["load", "store", "update", "copy", "triad"];
/// Its loads take longer than its traffic with L2, so what it loses there is lost in L1.
const LOAD_BOUND: &str =
    "read b[i + line]; read b[i + 2*line]; read b[i + 3*line]; read b[i + 4*line]
    read b[i + 5*line]; read b[i + 6*line]; read b[i + 7*line]; a[i] = b[i]";
/// Other tenants slow a cache for a second or so. So each figure is the best of some short visits.
const VISITS: usize = 4;
const VISIT: Budget = Budget { least_seconds: 0.008, most_seconds: 0.008 };

impl Survey<'_> {
    /// The cost of a line is fitted to loops like a compiler's: one stream for each array, and no
    /// prefetch instructions. The tuned `bandwidths` keep more lines in flight than those can.
    /// The rule for overlap goes by vendor.
    pub(super) fn transfers(
        &self,
        host: &Host,
        machine: &MachineFile,
        sets: &[WorkingSet],
    ) -> Result<Vec<Transfer>, BenchError> {
        let overlaps = transfers_overlap();
        let sizes = sets.iter().filter(|(cores, _)| *cores == 1).map(|&(_, size)| size);
        let plain = sizes.clone().flat_map(|size| KERNELS.map(|kernel| (size, kernel)));
        let near = sizes.filter(|size| overlaps && size.level <= Level::Cache(2));
        let rows: Vec<_> = plain.chain(near.map(|size| (size, LOAD_BOUND))).collect();
        let visits = (0..VISITS).flat_map(|visit| {
            // Memory gets one visit, as filling its arrays takes long.
            rows.iter()
                .enumerate()
                .filter(move |(_, (size, _))| visit == 1 || size.level != Level::Memory)
        });
        // In bytes per cycle.
        let mut best = vec![0f64; rows.len()];
        self.each("transfers", 0.85..1.0, visits, |(row, &(size, kernel))| {
            let rates = self.untuned(host, kernel, size)?;
            // Memory takes its time whatever the core's clock.
            let clock = if size.level == Level::Memory {
                machine.clock_hertz
            } else {
                rates.high_clock_hertz
            };
            best[row] = best[row].max(rates.best_bytes_per_second / clock);
            Ok(())
        })?;

        let bandwidths = rows.iter().zip(&best).map(|(&(size, kernel), per_cycle)| Bandwidth {
            level: size.level,
            kernel: kernel.into(),
            cores: 1,
            bytes: Some(size.bytes),
            bytes_per_second: per_cycle * machine.clock_hertz,
            traffic_bytes_per_second: None,
        });
        let plain = MachineFile { bandwidths: bandwidths.collect(), ..machine.clone() };
        let mut transfers = plain.fitted_transfers(overlaps);
        // The rate counts a line of each of the two arrays.
        let load_bound = rows.iter().zip(&best).filter(|((_, kernel), _)| *kernel == LOAD_BOUND);
        let cycles: Vec<f64> =
            load_bound.map(|(_, rate)| 2.0 * host.line_bytes() as f64 / rate).collect();
        if let (Some(first), [in_l1, in_l2]) = (transfers.first_mut(), &cycles[..]) {
            first.store_cycles = (in_l2 - in_l1).max(0.0);
        }
        Ok(transfers)
    }

    fn untuned(&self, host: &Host, kernel: &str, size: Capacity) -> Result<Rates, BenchError> {
        let kernel = host.built_in(kernel, Precision::Double)?;
        let in_line = (host.line_bytes() / 8).div_ceil(host.widest().lanes(Precision::Double));
        let request = Request {
            huge_pages: true,
            tuning: Tuning {
                unroll: Some(in_line),
                split: Some(1),
                prefetch_bytes: Some(0),
                fused: Some(true),
                staggered: Some(true),
            },
            effort: Effort::Timed(if size.level == Level::Memory { Budget::USUAL } else { VISIT }),
            ..Request::new(kernel, host.widest(), &self.cores[..1], size.bytes)
        };
        let point = request.measure(host)?;
        self.note(&point.quality);
        Ok(point.rates)
    }
}

/// On AMD's Zen the transfers of all levels go on at the same time. On Intel's cores they add up.
#[cfg(target_arch = "x86_64")]
fn transfers_overlap() -> bool {
    #[allow(unused_unsafe, reason = "the intrinsic is safe only in newer Rust")]
    // SAFETY: every x86-64 processor has CPUID.
    let vendor = unsafe { std::arch::x86_64::__cpuid(0) };
    matches!(&vendor.ebx.to_le_bytes(), b"Auth" | b"Hygo")
}

#[cfg(not(target_arch = "x86_64"))]
fn transfers_overlap() -> bool {
    false
}
