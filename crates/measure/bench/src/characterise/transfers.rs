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
/// This is `copy` with the loads of a stencil, which hit in L1.
const STENCIL: &str = "read b[i + 1]; read b[i + 2]; read b[i + 16*line]; read b[i + 16*line + 1]; read b[i + 16*line + 2]
    read b[i + 32*line]; read b[i + 32*line + 1]; read b[i + 32*line + 2]; a[i] = b[i]";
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
        Self::of(host, sets, |kernel, level| match kernel {
            LOAD_BOUND => transfers_overlap() && level <= Level::Cache(2),
            STENCIL => transfers_overlap() && level != Level::Cache(2),
            _ => true,
        })
    }

    /// Only the loops that [`Self::add_exposure`] needs. Their ratio needs no more memory than just outgrows the caches.
    pub fn for_exposure(host: &Host, sets: &[WorkingSet], beyond_caches: u64) -> Self {
        let mut loops = Self::of(host, sets, |kernel, level| {
            transfers_overlap() && ["copy", STENCIL].contains(&kernel) && level != Level::Cache(2)
        });
        loops.rows.iter_mut().for_each(|it| it.size.bytes = it.size.bytes.min(beyond_caches));
        loops
    }

    fn of(host: &Host, sets: &[WorkingSet], is_wanted: fn(&str, Level) -> bool) -> Self {
        let sizes = sets.iter().filter(|set| set.cores == 1).map(|set| set.size);
        let kernels = || KERNELS.into_iter().chain([LOAD_BOUND, STENCIL]);
        let rows = sizes
            .flat_map(|size| kernels().map(move |kernel| PlainLoop { size, kernel, rate: 0.0 }));
        let rows = rows.filter(|row| is_wanted(row.kernel, row.size.level)).collect();
        Self { rows, line_bytes: host.line_bytes() as f64 }
    }

    /// Finds the share of a stencil's time in L1 that each further level adds to the time of `copy`.
    pub fn add_exposure(&self, transfers: &mut [Transfer], clock_hertz: f64) {
        let added = |level: Level| {
            let clock = if level == Level::Memory { clock_hertz } else { 1.0 };
            let cycles = |kernel| {
                let row =
                    self.rows.iter().find(|it| it.kernel == kernel && it.size.level == level)?;
                Some(2.0 * self.line_bytes * clock / row.rate)
            };
            Some(cycles(STENCIL)? - cycles("copy")?)
        };
        for row in transfers.iter_mut().skip(1) {
            let share =
                added(row.level).zip(added(Level::Cache(1))).map(|(own, in_l1)| own / in_l1);
            row.exposed = share.filter(|it| it.is_finite()).map_or(0.0, |it| it.clamp(0.0, 1.0));
        }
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
        self.add_exposure(&mut transfers, machine.clock_hertz);
        transfers
    }
}

impl Survey<'_> {
    /// Times the plain loops once more, and keeps each one's best rate. Other tenants can slow a cache
    /// for seconds, so the caches are timed briefly between any two stages. Memory is timed less often,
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
                self.budget(Budget::DEFAULT)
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
