//! Caches and memory: their real sizes, their bandwidths and their latencies.

use eaves_kernel::Precision;
use eaves_machine::{Bandwidth, Cache, Latency, Level};
use eaves_text::units::format_bytes;
use eaves_topo::CacheKind;

use super::{Survey, steps};
use crate::latency::Chase;
use crate::system::pages::PageSize;
use crate::throughput::{Effort, Request};
use crate::{BenchError, Budget, Capacity, Host};

/// They differ in how many loads go with a store. Non-temporal stores matter only for memory.
const KERNELS: [(&str, bool); 7] = [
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

impl Survey<'_> {
    /// Also gives the host as it would be with the sizes that were seen.
    pub(super) fn caches(
        &self,
        host: &Host,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<Cache>, Host), BenchError> {
        let cpus = &self.cores[..1];
        let claims: Vec<_> = host
            .caches_of(cpus[0])
            .zip(1..)
            .take_while(|(cache, level)| cache.level == *level)
            .map(|(cache, _)| cache)
            .collect();
        let Ok(largest) = host.size_in_memory(cpus) else {
            notes.push("Too little memory was free to check the caches' sizes.".into());
            return Ok((self.described(host, &claims, &[]), host.clone()));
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
            let chase = Chase { cpus, bytes: sizes[n], page_size: PageSize::Huge, node: None };
            curve[n].1 = curve[n].1.min(chase.measure(host, GLANCE)?.step.best);
            Ok(())
        })?;

        let seen = steps::find(&curve, claims.len());
        let mut corrected = host.clone();
        for (claim, &seen) in claims.iter().zip(&seen) {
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
        Ok((self.described(host, &claims, &seen), corrected))
    }

    fn described(
        &self,
        host: &Host,
        claims: &[&eaves_topo::Cache],
        seen: &[Option<u64>],
    ) -> Vec<Cache> {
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
            let kernel = host.built_in(name, Precision::Double)?;
            let request = Request::new(kernel, host.widest(), &self.cores[..cores], size.bytes);
            let request = Request {
                non_temporal,
                huge_pages: true,
                effort: Effort::Timed(Budget::USUAL),
                ..request
            };
            let point = self.undisturbed(|| request.measure(host), |point| &point.quality)?;
            let (rate, traffic_share) = (
                point.rates.best_bytes_per_second,
                point.rates.traffic_bytes_per_second / point.rates.bytes_per_second,
            );
            Ok(Bandwidth {
                level: size.level,
                kernel: format!("{name}{}", if non_temporal { "-nt" } else { "" }),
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
