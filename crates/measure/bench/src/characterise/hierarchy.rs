//! Caches and memory: their real sizes, their bandwidths and their latencies.

use eaves_machine::{Bandwidth, Cache, Latency};
use eaves_result::Level;
use eaves_result::Precision;
use eaves_text::units::format_bytes;
use eaves_topo::CacheKind;

use super::{Survey, steps};
use crate::estimate::Estimate;
use crate::latency::Chase;
use crate::system::pages::PageSize;
use crate::throughput::{Effort, Point, Request};
use crate::{BenchError, Budget, Capacity, Host};

/// They differ in how many loads go with a store. Non-temporal stores matter only for memory.
pub(super) const KERNELS: [(&str, bool); 7] = [
    ("load", false),
    ("store", false),
    ("copy", false),
    ("update", false),
    ("triad", false),
    ("copy", true),
    ("triad", true),
];
const SMALLEST_BYTES: u64 = 4096;
const GLANCE: Budget = Budget { least_seconds: 0.01, most_seconds: 0.01 };

/// A count of cores, and a working set for them in one level.
pub(super) type WorkingSet = (usize, Capacity);

/// What the file calls one of [`KERNELS`].
pub(super) fn row_name((name, non_temporal): (&str, bool)) -> String {
    format!("{name}{}", if non_temporal { "-nt" } else { "" })
}

impl Survey<'_> {
    fn claims<'h>(&self, host: &'h Host) -> Vec<&'h eaves_topo::Cache> {
        let levels = host.caches_of(self.cores[0]).zip(1..);
        levels.take_while(|(cache, level)| cache.level == *level).map(|(cache, _)| cache).collect()
    }

    /// The time of a load in a chain of this size, on one core.
    pub(super) fn glance(&self, host: &Host, bytes: u64) -> Result<Estimate, BenchError> {
        let chase = Chase { cpus: &self.cores[..1], bytes, page_size: PageSize::Huge, node: None };
        Ok(chase.measure(host, GLANCE)?.step)
    }

    /// What each level is seen to hold. Empty if that cannot be measured.
    pub(super) fn cache_sizes(
        &self,
        host: &Host,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Option<u64>>, BenchError> {
        let cpus = &self.cores[..1];
        let Ok(largest) = host.size_in_memory(cpus) else {
            notes.push("Too little memory was free to check the caches' sizes.".into());
            return Ok(Vec::new());
        };
        // Four to each doubling, which has the usual sizes among them.
        let sizes = (0..)
            .flat_map(|power| (4..8).map(move |quarters| (SMALLEST_BYTES << power) / 4 * quarters));
        let sizes: Vec<u64> =
            sizes.take_while(|&bytes| bytes <= largest.min(host.size_past_caches(cpus))).collect();
        let mut curve: Vec<(u64, f64)> =
            sizes.iter().map(|&bytes| (bytes, f64::INFINITY)).collect();
        // Twice, as other work on the core takes some of its caches for a while.
        let visits =
            (0..2).flat_map(|visit| (0..sizes.len()).filter(move |&n| visit == 0 || n < 52));
        self.each("cache sizes", 0.0..0.15, visits, |n| {
            curve[n].1 = curve[n].1.min(self.glance(host, sizes[n])?.best);
            Ok(())
        })?;
        Ok(steps::find(&curve, self.claims(host).len()))
    }

    /// The host as it would be with the sizes that were seen.
    pub(super) fn corrected(
        &self,
        host: &Host,
        seen: &[Option<u64>],
        notes: &mut Vec<String>,
    ) -> Host {
        let (claims, mut corrected) = (self.claims(host), host.clone());
        for (claim, &seen) in claims.iter().zip(seen) {
            let level = Level::Cache(claim.level);
            let note = match (claim.bytes, seen) {
                (Some(claimed), Some(seen)) if (claimed / 2 + 1..=claimed * 2).contains(&seen) => {
                    continue;
                }
                (Some(claimed), Some(seen)) => {
                    format!(
                        "The machine claims {} of {level}, but one core could keep {} in it.",
                        format_bytes(claimed),
                        format_bytes(seen)
                    )
                }
                (None, Some(_)) => format!(
                    "The machine gives no size for {level}, so its size is the measured one."
                ),
                (_, None) => format!(
                    "The machine claims an {level}, but latency shows no step where it ends."
                ),
            };
            notes.push(note);
            let alike =
                corrected.machine.caches.iter_mut().filter(|cache| {
                    cache.level == claim.level && cache.kind != CacheKind::Instruction
                });
            alike.for_each(|cache| cache.bytes = seen.or(cache.bytes));
        }
        if claims.is_empty() {
            notes.push("The machine does not describe its caches, so only memory was measured; see eaves bench latency.".into());
        }
        corrected
    }

    pub(super) fn caches(&self, host: &Host, seen: &[Option<u64>]) -> Vec<Cache> {
        let claims = self.claims(host);
        let is_x86 = cfg!(target_arch = "x86_64");
        let described = claims.iter().enumerate().map_while(|(index, claim)| {
            let measured_bytes = seen.get(index).copied().flatten();
            let victim = match claim.level {
                3 => eaves_topo::cpuid::has_victim_l3(),
                level => (level == 1 || level == 2 && is_x86).then_some(false),
            };
            Some(Cache {
                level: claim.level,
                bytes: claim.bytes.or(measured_bytes)?,
                measured_bytes,
                line_bytes: host.line_bytes() as u64,
                ways: claim.ways.filter(|&ways| ways > 0),
                cores: host.machine.cores_in(&claim.cpus).len() as u32,
                write_allocate: is_x86.then_some(true),
                victim,
            })
        });
        described.collect()
    }

    /// In the caches by their measured sizes, and in memory beyond both those and the claimed ones.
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
                .sizes_inside_levels(cpus)
                .into_iter()
                .filter(|size| size.level != Level::Memory);
            let in_memory = host.size_in_memory(cpus).ok().zip(corrected.size_in_memory(cpus).ok());
            let in_memory = in_memory
                .map(|(claimed, seen)| Capacity { level: Level::Memory, bytes: claimed.max(seen) });
            let unseen = corrected
                .capacities(cpus)
                .into_iter()
                .filter(|all| !in_caches.clone().any(|size| size.level == all.level));
            notes.extend(unseen.map(|Capacity { level, .. }| {
                format!("With {cores} cores, {level} is smaller than the caches above it, so it has no figures of its own.")
            }));
            if in_memory.is_none() {
                notes.push(format!("Too little memory was free to measure it with {cores} cores."));
            }
            sets.extend(in_caches.chain(in_memory).map(|size| (cores, size)));
        }
        sets.sort_by_key(|(_, size)| size.level);
        sets
    }

    pub(super) fn stream(
        &self,
        host: &Host,
        (name, non_temporal): (&str, bool),
        (cores, size): WorkingSet,
        budget: Budget,
    ) -> Result<Point, BenchError> {
        let kernel = host.built_in(name, Precision::Double)?;
        let request = Request::new(kernel, host.widest(), &self.cores[..cores], size.bytes);
        Request { non_temporal, huge_pages: true, effort: Effort::Timed(budget), ..request }
            .measure(host)
    }

    pub(super) fn bandwidths(
        &self,
        host: &Host,
        sets: &[WorkingSet],
    ) -> Result<Vec<Bandwidth>, BenchError> {
        let rows = sets.iter().flat_map(|&(cores, size)| {
            let kernels = KERNELS
                .into_iter()
                .filter(move |&(_, streams)| !streams || size.level == Level::Memory);
            kernels.map(move |kernel| (cores, size, kernel))
        });
        self.each("bandwidths", 0.5..0.85, rows, |(cores, size, (name, non_temporal))| {
            let measure = || self.stream(host, (name, non_temporal), (cores, size), Budget::USUAL);
            let point = self.undisturbed(measure, |point| &point.quality)?;
            let (rate, traffic_share) = (
                point.rates.best_bytes_per_second,
                point.rates.traffic_bytes_per_second / point.rates.bytes_per_second,
            );
            Ok(Bandwidth {
                level: size.level,
                kernel: row_name((name, non_temporal)),
                cores: cores as u32,
                bytes: Some(size.bytes),
                bytes_per_second: rate,
                traffic_bytes_per_second: (traffic_share > 1.0).then_some(rate * traffic_share),
            })
        })
    }

    pub(super) fn latencies(
        &self,
        host: &Host,
        sets: &[WorkingSet],
    ) -> Result<Vec<Latency>, BenchError> {
        self.each("latencies", 0.93..1.0, sets, |&(cores, Capacity { level, bytes })| {
            let chase =
                Chase { cpus: &self.cores[..cores], bytes, page_size: PageSize::Huge, node: None };
            let step = self
                .undisturbed(|| chase.measure(host, Budget::BRIEF), |chased| &chased.step.quality)?
                .step;
            Ok(Latency { level, cores: cores as u32, bytes: Some(bytes), seconds: step.median })
        })
    }
}
