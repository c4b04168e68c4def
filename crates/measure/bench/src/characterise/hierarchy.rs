//! Measures the memory hierarchy: the usable cache sizes, and each level's bandwidth and latency.

use eaves_machine::{Bandwidth, Cache, Kernel, Latency};
use eaves_result::{Level, OpenEnum, Precision};
use eaves_text::units::format_bytes;
use eaves_topo::CacheKind;

use super::steps::{self, LatencyAtSize};
use super::survey::Survey;
use crate::estimate::Estimate;
use crate::latency::chase::Chase;
use crate::system::pages::PageSize;
use crate::throughput::{Effort, Request, Throughput};
use crate::{BenchError, Budget, Capacity, Host};

/// A built-in kernel that measures bandwidth.
#[derive(Clone, Copy)]
pub(super) struct StreamKernel {
    name: &'static str,
    non_temporal: bool,
}

/// The kernels differ in their ratio of loads to stores. Non-temporal stores matter only in memory.
const KERNELS: [StreamKernel; 7] = [
    StreamKernel { name: "load", non_temporal: false },
    StreamKernel { name: "store", non_temporal: false },
    StreamKernel { name: "copy", non_temporal: false },
    StreamKernel { name: "update", non_temporal: false },
    StreamKernel { name: "triad", non_temporal: false },
    StreamKernel { name: "copy", non_temporal: true },
    StreamKernel { name: "triad", non_temporal: true },
];
/// The latency of smaller sizes is measured a second time.
const REPEATED_BELOW_BYTES: u64 = 32 << 20;
const SMALLEST_BYTES: u64 = 4096;
const QUICK_BUDGET: Budget = Budget { min_seconds: 0.01, max_seconds: 0.01 };

/// A working set that fits into one level, for a number of cores.
#[derive(Clone, Copy)]
pub(super) struct WorkingSet {
    pub cores: usize,
    pub size: Capacity,
}

impl StreamKernel {
    pub fn of(row: &Bandwidth) -> Option<Self> {
        KERNELS.into_iter().find(|kernel| kernel.row_name() == row.kernel)
    }

    /// Filling memory takes long, so its roofs come from one kernel for each way to use it: reads,
    /// reads with write-backs, and reads with non-temporal stores.
    fn is_a_memory_roof(self) -> bool {
        matches!((self.name, self.non_temporal), ("load" | "update", false) | ("copy", true))
    }

    /// The kernel's name in the machine file.
    pub fn row_name(self) -> OpenEnum<Kernel> {
        OpenEnum::new(&format!("{}{}", self.name, if self.non_temporal { "-nt" } else { "" }))
    }
}

impl Survey<'_> {
    /// The first core's data caches as the operating system reports them, up to any gap in the levels.
    fn reported_caches<'h>(&self, host: &'h Host) -> Vec<&'h eaves_topo::Cache> {
        let levels = host.caches_of(self.cores[0]).zip(1..);
        levels.take_while(|(cache, level)| cache.level == *level).map(|(cache, _)| cache).collect()
    }

    /// Briefly measures the load latency in a pointer chain of this size, on one core.
    pub(super) fn quick_latency(&self, host: &Host, bytes: u64) -> Result<Estimate, BenchError> {
        let chase = Chase { cpus: &self.cores[..1], bytes, page_size: PageSize::Huge, node: None };
        Ok(chase.measure(host, self.budget(QUICK_BUDGET))?.step)
    }

    /// Finds the usable size of each cache level. The result is empty if the curve is.
    pub(super) fn cache_sizes(&self, host: &Host, curve: &[LatencyAtSize]) -> Vec<Option<u64>> {
        if curve.is_empty() {
            Vec::new()
        } else {
            steps::find(curve, self.reported_caches(host).len())
        }
    }

    /// Measures the latency from within L1 to beyond the caches. The result is empty if memory is too short.
    pub(super) fn latency_curve(
        &self,
        host: &Host,
        notes: &mut Vec<String>,
    ) -> Result<Vec<LatencyAtSize>, BenchError> {
        let cpus = &self.cores[..1];
        let Ok(largest) = host.size_in_memory(cpus) else {
            notes.push("Too little memory was free to measure the cache sizes.".into());
            return Ok(Vec::new());
        };
        // Four sizes per doubling include the common cache sizes.
        let sizes = (0..)
            .flat_map(|power| (4..8).map(move |quarters| (SMALLEST_BYTES << power) / 4 * quarters));
        let cached: u64 = host.capacities(cpus).iter().map(|capacity| capacity.bytes).sum();
        // Long chains are slow to build, and for the roofs a few of them mark the last plateau well enough.
        let sizes: Vec<u64> = sizes
            .take_while(|&bytes| bytes <= largest.min(host.size_beyond_caches(cpus)))
            .filter(|&bytes| !self.is_for_roofs || bytes <= cached || bytes.is_power_of_two())
            .collect();
        let mut curve: Vec<LatencyAtSize> =
            sizes.iter().map(|&bytes| LatencyAtSize { bytes, seconds: f64::INFINITY }).collect();
        // Small sizes are measured twice, as other work on the core can occupy its caches for a while.
        let indices =
            (0..sizes.len()).chain(0..sizes.partition_point(|&bytes| bytes < REPEATED_BELOW_BYTES));
        self.each("cache sizes", 0.0..0.15, indices, |n| {
            curve[n].seconds = curve[n].seconds.min(self.quick_latency(host, sizes[n])?.best);
            Ok(())
        })?;
        Ok(curve)
    }

    /// Returns the host with the measured size in place of each reported size that is far off.
    pub(super) fn corrected(
        &self,
        host: &Host,
        observed: &[Option<u64>],
        notes: &mut Vec<String>,
    ) -> Host {
        let (reported_caches, mut corrected) = (self.reported_caches(host), host.clone());
        for (reported, &observed) in reported_caches.iter().zip(observed) {
            let level = Level::Cache(reported.level);
            let remark = match (reported.bytes, observed) {
                (Some(reported_bytes), Some(observed))
                    if (reported_bytes / 2 + 1..=reported_bytes * 2).contains(&observed) =>
                {
                    continue;
                }
                (Some(reported_bytes), Some(observed)) => {
                    format!(
                        "The machine claims {} of {level}, but one core could keep {} in it.",
                        format_bytes(reported_bytes),
                        format_bytes(observed)
                    )
                }
                (None, Some(_)) => format!(
                    "The machine reports no size for {level}, so the measured size is used."
                ),
                (_, None) => format!(
                    "The machine claims an {level}, but the latency curve shows no step at its end."
                ),
            };
            notes.push(remark);
            let alike = corrected.machine.caches.iter_mut().filter(|cache| {
                cache.level == reported.level && cache.kind != CacheKind::Instruction
            });
            alike.for_each(|cache| cache.bytes = observed.or(cache.bytes));
        }
        if reported_caches.is_empty() {
            notes.push("The machine does not describe its caches, so only memory was measured; see eaves bench latency.".into());
        }
        corrected
    }

    /// Builds the machine file's table of caches.
    pub(super) fn caches(&self, host: &Host, observed: &[Option<u64>]) -> Vec<Cache> {
        let reported_caches = self.reported_caches(host);
        let is_x86 = cfg!(target_arch = "x86_64");
        let described = reported_caches.iter().enumerate().map_while(|(index, reported)| {
            let measured_bytes = observed.get(index).copied().flatten();
            let victim = match reported.level {
                3 => eaves_topo::cpuid::has_victim_l3(),
                level => (level == 1 || level == 2 && is_x86).then_some(false),
            };
            Some(Cache {
                level: reported.level,
                bytes: reported.bytes.or(measured_bytes)?,
                measured_bytes,
                line_bytes: host.line_bytes() as u64,
                ways: reported.ways.filter(|&ways| ways > 0),
                cores: host.machine.cores_in(&reported.cpus).len() as u32,
                write_allocate: is_x86.then_some(true),
                victim,
            })
        });
        described.collect()
    }

    /// Chooses a working set for each level and number of cores. Caches go by their measured sizes,
    /// and the set for memory exceeds both the measured and the reported sizes.
    pub(super) fn working_sets(
        &self,
        host: &Host,
        corrected: &Host,
        notes: &mut Vec<String>,
    ) -> Vec<WorkingSet> {
        let mut sets = Vec::new();
        for &cores in &self.counts {
            let cpus = &self.cores[..cores];
            let in_caches = corrected
                .working_set_per_level(cpus)
                .into_iter()
                .filter(|size| size.level != Level::Memory);
            let in_memory = host.size_in_memory(cpus).ok().zip(corrected.size_in_memory(cpus).ok());
            let in_memory = in_memory.map(|(reported_bytes, observed)| Capacity {
                level: Level::Memory,
                bytes: reported_bytes.max(observed),
            });
            let without_size = corrected
                .capacities(cpus)
                .into_iter()
                .filter(|all| !in_caches.clone().any(|size| size.level == all.level));
            notes.extend(without_size.map(|Capacity { level, .. }| {
                format!("With {cores} cores, {level} is smaller than the caches above it, so it is not measured separately.")
            }));
            if in_memory.is_none() {
                notes.push(format!("Too little memory was free to measure it with {cores} cores."));
            }
            sets.extend(in_caches.chain(in_memory).map(|size| WorkingSet { cores, size }));
        }
        sets.sort_by_key(|set| set.size.level);
        sets
    }

    /// Measures one bandwidth kernel on one working set.
    pub(super) fn stream(
        &self,
        host: &Host,
        StreamKernel { name, non_temporal }: StreamKernel,
        WorkingSet { cores, size }: WorkingSet,
        budget: Budget,
    ) -> Result<Throughput, BenchError> {
        let kernel = host.load_kernel(name, Precision::Double)?;
        let request = Request::new(kernel, host.widest(), &self.cores[..cores], size.bytes);
        let (effort, tunes_briefly) = (Effort::Timed(self.budget(budget)), self.is_for_roofs);
        Request { non_temporal, huge_pages: true, effort, tunes_briefly, ..request }.measure(host)
    }

    pub(super) fn bandwidths(
        &self,
        host: &Host,
        sets: &[WorkingSet],
    ) -> Result<Vec<Bandwidth>, BenchError> {
        let rows = sets.iter().flat_map(|&set| {
            let kernels = KERNELS.into_iter().filter(move |kernel| match set.size.level {
                Level::Memory => !self.is_for_roofs || kernel.is_a_memory_roof(),
                _ => !kernel.non_temporal,
            });
            kernels.map(move |kernel| (set, kernel))
        });
        self.each("bandwidths", 0.5..0.85, rows, |(set, kernel)| self.bandwidth(host, set, kernel))
    }

    pub(super) fn bandwidth(
        &self,
        host: &Host,
        set: WorkingSet,
        kernel: StreamKernel,
    ) -> Result<Bandwidth, BenchError> {
        let WorkingSet { cores, size } = set;
        let measure = || self.stream(host, kernel, set, Budget::DEFAULT);
        let measured = self.retry_if_preempted(measure, |measured| &measured.quality)?;
        let (rate, traffic_share) = (
            measured.rates.best_bytes_per_second,
            measured.rates.traffic_bytes_per_second / measured.rates.bytes_per_second,
        );
        Ok(Bandwidth {
            level: size.level,
            kernel: kernel.row_name(),
            cores: cores as u32,
            bytes: Some(size.bytes),
            bytes_per_second: rate,
            traffic_bytes_per_second: (traffic_share > 1.0).then_some(rate * traffic_share),
        })
    }

    pub(super) fn latencies(
        &self,
        host: &Host,
        sets: &[WorkingSet],
    ) -> Result<Vec<Latency>, BenchError> {
        self.each("latencies", 0.93..1.0, sets, |set| {
            let WorkingSet { cores, size: Capacity { level, bytes } } = *set;
            let chase =
                Chase { cpus: &self.cores[..cores], bytes, page_size: PageSize::Huge, node: None };
            let step = self
                .retry_if_preempted(
                    || chase.measure(host, Budget::BRIEF),
                    |chased| &chased.step.quality,
                )?
                .step;
            Ok(Latency { level, cores: cores as u32, bytes: Some(bytes), seconds: step.median })
        })
    }
}
