//! Measures the cost of moving a cache line between levels, which the ECM model needs.

use eaves_machine::{Bandwidth, MachineFile, Transfer};
use eaves_result::{Level, OpenEnum, Precision};

use super::hierarchy::WorkingSet;
use super::survey::Survey;
use crate::throughput::{Effort, Rates, Request, Tuning};
use crate::{BenchError, Budget, Capacity, Host};

const KERNELS: [&str; 5] = ["load", "store", "update", "copy", "triad"];
/// This kernel's loads take longer than its traffic with L2. Any slowdown with data in L2 is
/// therefore time that the transfers cost in L1.
const LOAD_BOUND: &str =
    "read b[i + line]; read b[i + 2*line]; read b[i + 3*line]; read b[i + 4*line]
    read b[i + 5*line]; read b[i + 6*line]; read b[i + 7*line]; a[i] = b[i]";
const SHORT_BUDGET: Budget = Budget { min_seconds: 0.008, max_seconds: 0.008 };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Levels {
    Caches,
    Memory,
}

struct PlainLoop {
    size: Capacity,
    kernel: &'static str,
    /// The best rate so far. It is in bytes per cycle for a cache, and in bytes per second for
    /// memory, which has its own clock.
    rate: f64,
}

/// Loops like a compiler's, with one stream per array and no prefetch instructions. The tuned loops
/// of `bandwidths` keep more cache misses in flight than compiled code can.
pub(super) struct PlainLoops {
    rows: Vec<PlainLoop>,
    line_bytes: f64,
}

impl PlainLoops {
    pub fn new(host: &Host, sets: &[WorkingSet]) -> Self {
        let sizes = sets.iter().filter(|set| set.cores == 1).map(|set| set.size);
        let row = |size, kernel| PlainLoop { size, kernel, rate: 0.0 };
        let plain = sizes.clone().flat_map(|size| KERNELS.map(|kernel| row(size, kernel)));
        let near = sizes.filter(|size| transfers_overlap() && size.level <= Level::Cache(2));
        let rows = plain.chain(near.map(|size| row(size, LOAD_BOUND))).collect();
        Self { rows, line_bytes: host.line_bytes() as f64 }
    }

    /// Fits the cost of a cache line to the rates. Whether transfers overlap depends on the vendor.
    pub fn transfers(&self, machine: &MachineFile) -> Vec<Transfer> {
        let bandwidths = self.rows.iter().map(|&PlainLoop { size, kernel, rate }| Bandwidth {
            level: size.level,
            kernel: OpenEnum::new(kernel),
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
        let load_bound = self.rows.iter().filter(|row| row.kernel == LOAD_BOUND);
        let cycles: Vec<f64> = load_bound.map(|row| 2.0 * self.line_bytes / row.rate).collect();
        if let (Some(first), [in_l1, in_l2]) = (transfers.first_mut(), &cycles[..]) {
            first.store_cycles = (in_l2 - in_l1).max(0.0);
        }
        transfers
    }
}

impl Survey<'_> {
    /// Times the plain loops once more, and keeps each one's best rate. Other tenants can slow a cache
    /// for seconds, so the caches are timed briefly between any two stages. Memory is timed only once,
    /// because filling its arrays takes long.
    pub(super) fn time_plain_loops(
        &self,
        host: &Host,
        loops: &mut PlainLoops,
        levels: Levels,
    ) -> Result<(), BenchError> {
        let in_memory = levels == Levels::Memory;
        for PlainLoop { size, kernel, rate: best } in
            loops.rows.iter_mut().filter(|row| (row.size.level == Level::Memory) == in_memory)
        {
            let rates = self.untuned(host, kernel, *size)?;
            let clock = if in_memory { 1.0 } else { rates.high_clock_hertz };
            *best = best.max(rates.best_bytes_per_second / clock);
        }
        Ok(())
    }

    fn untuned(&self, host: &Host, kernel: &str, size: Capacity) -> Result<Rates, BenchError> {
        let kernel = host.load_kernel(kernel, Precision::Double)?;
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
            effort: Effort::Timed(if size.level == Level::Memory {
                Budget::DEFAULT
            } else {
                SHORT_BUDGET
            }),
            ..Request::new(kernel, host.widest(), &self.cores[..1], size.bytes)
        };
        let measured = request.measure(host)?;
        self.record(&measured.quality);
        Ok(measured.rates)
    }
}

/// On AMD's Zen the transfers of all levels overlap. On Intel's cores their times add up.
pub(super) fn transfers_overlap() -> bool {
    eaves_topo::cpuid::is_amd()
}
