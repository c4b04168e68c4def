//! The ECM model's rows of a machine file.

use eaves_machine::{Bandwidth, MachineFile, Transfer};
use eaves_result::Level;
use eaves_result::Precision;

use super::Survey;
use super::hierarchy::WorkingSet;
use crate::throughput::{Effort, Rates, Request, Tuning};
use crate::{BenchError, Budget, Capacity, Host};

const KERNELS: [&str; 5] = ["load", "store", "update", "copy", "triad"];
/// Its loads take longer than its traffic with L2, so what it loses there is lost in L1.
const LOAD_BOUND: &str =
    "read b[i + line]; read b[i + 2*line]; read b[i + 3*line]; read b[i + 4*line]
    read b[i + 5*line]; read b[i + 6*line]; read b[i + 7*line]; a[i] = b[i]";
const VISIT: Budget = Budget { least_seconds: 0.008, most_seconds: 0.008 };

/// Loops like a compiler's: one stream for each array, and no prefetch instructions. The tuned
/// `bandwidths` keep more lines in flight than those can.
pub(super) struct PlainLoops {
    /// Each with its best rate: in bytes per cycle, but per second in memory, which has its own clock.
    rows: Vec<(Capacity, &'static str, f64)>,
    line_bytes: f64,
}

impl PlainLoops {
    pub fn new(host: &Host, sets: &[WorkingSet]) -> Self {
        let sizes = sets.iter().filter(|(cores, _)| *cores == 1).map(|&(_, size)| size);
        let plain = sizes.clone().flat_map(|size| KERNELS.map(|kernel| (size, kernel, 0.0)));
        let near = sizes.filter(|size| transfers_overlap() && size.level <= Level::Cache(2));
        let rows = plain.chain(near.map(|size| (size, LOAD_BOUND, 0.0))).collect();
        Self { rows, line_bytes: host.line_bytes() as f64 }
    }

    /// The cost of a line is fitted to the rates. The rule for overlap goes by vendor.
    pub fn transfers(&self, machine: &MachineFile) -> Vec<Transfer> {
        let bandwidths = self.rows.iter().map(|&(size, kernel, rate)| Bandwidth {
            level: size.level,
            kernel: kernel.into(),
            cores: 1,
            bytes: Some(size.bytes),
            bytes_per_second: if size.level == Level::Memory {
                rate
            } else {
                rate * machine.clock_hertz
            },
            traffic_bytes_per_second: None,
        });
        let plain = MachineFile { bandwidths: bandwidths.collect(), ..machine.clone() };
        let mut transfers = plain.fitted_transfers(transfers_overlap());
        // The rate counts a line of each of the two arrays.
        let load_bound = self.rows.iter().filter(|row| row.1 == LOAD_BOUND);
        let cycles: Vec<f64> = load_bound.map(|row| 2.0 * self.line_bytes / row.2).collect();
        if let (Some(first), [in_l1, in_l2]) = (transfers.first_mut(), &cycles[..]) {
            first.store_cycles = (in_l2 - in_l1).max(0.0);
        }
        transfers
    }
}

impl Survey<'_> {
    /// Other tenants slow a cache for seconds on end, so the caches get a short visit between any two
    /// stages. Memory gets only one, as filling its arrays takes long.
    pub(super) fn visit(
        &self,
        host: &Host,
        loops: &mut PlainLoops,
        in_memory: bool,
    ) -> Result<(), BenchError> {
        for (size, kernel, best) in
            loops.rows.iter_mut().filter(|row| (row.0.level == Level::Memory) == in_memory)
        {
            let rates = self.untuned(host, kernel, *size)?;
            let clock = if in_memory { 1.0 } else { rates.high_clock_hertz };
            *best = best.max(rates.best_bytes_per_second / clock);
        }
        Ok(())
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
fn transfers_overlap() -> bool {
    eaves_topo::cpuid::is_amd()
}
