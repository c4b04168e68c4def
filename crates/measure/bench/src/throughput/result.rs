//! Computes the rates of a throughput measurement from its times and its kernel's work.

use std::collections::BTreeMap;
use std::fmt;

use eaves_kernel::{Code, Variant};
use eaves_result::{Isa, Level, Precision};
use eaves_topo::IdSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::request::{Effort, PlannedGroup, Request};
use crate::estimate::Estimate;
use crate::{Host, Quality};

/// The rates of a measurement. They come from the median sample unless their name says otherwise.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Rates {
    /// The size of the whole working set.
    pub bytes: u64,
    pub threads: usize,
    /// The bandwidth without write-allocates, as STREAM counts it.
    pub bytes_per_second: f64,
    pub flops_per_second: f64,
    pub iterations_per_second: f64,
    /// The bandwidth including write-allocates, which a cache makes unless it detects that whole lines
    /// are written.
    pub traffic_bytes_per_second: f64,
    pub best_bytes_per_second: f64,
    pub best_flops_per_second: f64,
    /// All bytes divided by the total time, including interruptions.
    pub mean_bytes_per_second: f64,
    /// The median core clock.
    pub clock_hertz: f64,
    /// The 95th percentile of the core clock, which corresponds to the best sample.
    pub high_clock_hertz: f64,
    /// The cycles that one thread takes for the iterations in one cache line of an array.
    pub cycles_per_line: f64,
}

/// The throughput of one workgroup.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct GroupThroughput {
    pub cpus: Vec<u32>,
    #[serde(flatten)]
    pub rates: Rates,
    /// The level that the working set fits into, according to the reported cache sizes.
    pub level: Option<Level>,
    /// The iterations of each thread in one pass.
    pub iterations: usize,
    #[serde(flatten)]
    pub variant: Variant,
    /// The number of registers that accumulate reductions.
    pub accumulators: usize,
    /// For each array, the NUMA nodes that its pages were found on.
    pub nodes: BTreeMap<String, Option<IdSet>>,
    #[serde(flatten)]
    pub quality: Quality,
    /// The assembly code of the loop that was timed.
    #[serde(skip)]
    pub listing: Vec<String>,
}

/// The throughput of a kernel on all its workgroups together.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Throughput {
    pub kernel: String,
    #[serde(flatten)]
    pub rates: Rates,
    pub isa: Isa,
    pub precision: Precision,
    pub non_temporal: bool,
    /// The fraction of the arrays that lay in huge pages.
    pub huge_page_share: Option<f64>,
    /// The level that the working set fits into. It is also null if the workgroups differ.
    pub level: Option<Level>,
    // This is the quality of the worst workgroup.
    #[serde(flatten)]
    pub quality: Quality,
    pub groups: Vec<GroupThroughput>,
    #[serde(skip)]
    pub caveats: Vec<Caveat>,
}

/// A reason why a correct measurement may not be what the user meant to measure.
#[derive(Debug, Clone, PartialEq)]
pub enum Caveat {
    FewHugePages,
    Misplaced { array: String, asked: IdSet, found: IdSet },
    SharedCores,
    DegenerateOperands,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FewHugePages => f.write_str(
                "the kernel backed less than 90% of the arrays with huge pages; see /sys/kernel/mm/transparent_hugepage/enabled",
            ),
            Self::Misplaced { array, asked, found } => {
                write!(f, "{array} was requested on node {asked}, which is full, so it is on {found}")
            }
            Self::SharedCores => f.write_str(
                "some threads share a core while other cores are idle; for one thread per core, use a stride as in S0:1GB:4:1:2, or the domain cores",
            ),
            Self::DegenerateOperands => f.write_str(
                "the kernel's values become 0, infinite or NaN, so divisions and square roots may be faster than with real data",
            ),
        }
    }
}

impl GroupThroughput {
    /// `nodes[thread][array]` holds the NUMA nodes of one thread's part of one array.
    pub(super) fn new(
        request: &Request,
        group: &PlannedGroup,
        variant: Variant,
        code: &Code,
        mut pass: Estimate,
        nodes: &[Vec<Option<IdSet>>],
    ) -> Self {
        let (kernel, work) = (&request.kernel, request.kernel.work());
        let (threads, iterations) = (group.cpus.len(), group.build.iterations);
        let total = (threads * iterations) as f64;
        let bytes = (threads * iterations) as u64 * work.footprint_bytes;
        if let Effort::Passes(passes) = request.effort {
            pass.flag_if_brief(passes);
        }
        let level = group.level;
        let allocates = !request.non_temporal && level != Some(Level::Cache(1));
        let traffic = work.bytes + if allocates { work.write_allocate_bytes } else { 0 };
        let step = kernel.arrays.iter().map(|array| array.stride()).max().unwrap_or(1)
            * kernel.precision.bytes();
        let iterations_per_line = (kernel.line_bytes as f64 / step as f64).max(1.0);
        let rate = |amount: u64, seconds: f64| amount as f64 * total / seconds;
        let nodes_of = |array: usize| {
            let each: Option<Vec<&IdSet>> =
                nodes.iter().map(|thread| thread[array].as_ref()).collect();
            each.map(|sets| sets.into_iter().flat_map(IdSet::iter).collect())
        };
        Self {
            cpus: group.cpus.to_vec(),
            rates: Rates {
                bytes,
                threads,
                bytes_per_second: rate(work.bytes, pass.median),
                flops_per_second: rate(work.flops, pass.median),
                iterations_per_second: rate(1, pass.median),
                traffic_bytes_per_second: rate(traffic, pass.median),
                best_bytes_per_second: rate(work.bytes, pass.best),
                best_flops_per_second: rate(work.flops, pass.best),
                mean_bytes_per_second: rate(work.bytes, pass.mean),
                clock_hertz: pass.clock_hertz,
                high_clock_hertz: pass.high_clock_hertz,
                cycles_per_line: pass.median * pass.clock_hertz * iterations_per_line
                    / iterations as f64,
            },
            level,
            iterations,
            variant,
            accumulators: code.accumulators(),
            nodes: kernel
                .arrays
                .iter()
                .enumerate()
                .map(|(n, array)| (array.name.clone(), nodes_of(n)))
                .collect(),
            quality: pass.quality,
            listing: code.listing(),
        }
    }
}

impl Throughput {
    pub(super) fn new(
        request: &Request,
        host: &Host,
        groups: Vec<GroupThroughput>,
        huge_page_share: Option<f64>,
        degenerates: bool,
    ) -> Self {
        let sum = |of: fn(&Rates) -> f64| groups.iter().map(|group| of(&group.rates)).sum::<f64>();
        let threads = groups.iter().map(|group| group.rates.threads).sum();
        let rates = Rates {
            bytes: groups.iter().map(|group| group.rates.bytes).sum(),
            threads,
            bytes_per_second: sum(|rates| rates.bytes_per_second),
            flops_per_second: sum(|rates| rates.flops_per_second),
            iterations_per_second: sum(|rates| rates.iterations_per_second),
            traffic_bytes_per_second: sum(|rates| rates.traffic_bytes_per_second),
            best_bytes_per_second: sum(|rates| rates.best_bytes_per_second),
            best_flops_per_second: sum(|rates| rates.best_flops_per_second),
            mean_bytes_per_second: sum(|rates| rates.mean_bytes_per_second),
            clock_hertz: sum(|rates| rates.clock_hertz * rates.threads as f64) / threads as f64,
            high_clock_hertz: sum(|rates| rates.high_clock_hertz * rates.threads as f64)
                / threads as f64,
            // This is the cycles of all threads divided by all their cache lines.
            cycles_per_line: sum(|rates| rates.cycles_per_line * rates.iterations_per_second)
                / sum(|rates| rates.iterations_per_second),
        };
        let quality = Quality {
            samples: groups[0].quality.samples,
            spread: groups.iter().filter_map(|group| group.quality.spread).reduce(f64::max),
            disturbed: groups.iter().flat_map(|group| group.quality.disturbed.clone()).collect(),
        };
        let few_huge_pages = request.huge_pages && huge_page_share.is_some_and(|share| share < 0.9);
        let flagged = [
            (few_huge_pages, Caveat::FewHugePages),
            (shares_cores(host, &groups), Caveat::SharedCores),
            (degenerates, Caveat::DegenerateOperands),
        ];
        let caveats = flagged.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat));
        Self {
            kernel: request.kernel.name.clone(),
            rates,
            isa: request.target.isa,
            precision: request.kernel.precision,
            non_temporal: request.non_temporal,
            huge_page_share,
            level: groups[0]
                .level
                .filter(|_| groups.iter().all(|group| group.level == groups[0].level)),
            quality,
            caveats: caveats.chain(misplaced(request, &groups)).collect(),
            groups,
        }
    }
}

/// Whether threads share a core while a core of the same last-level cache has none.
fn shares_cores(host: &Host, groups: &[GroupThroughput]) -> bool {
    let machine = &host.machine;
    let used: IdSet = groups.iter().flat_map(|group| group.cpus.iter().copied()).collect();
    machine.group_by(|cpu| cpu.llc.filter(|_| cpu.allowed)).values().any(|near| {
        let busy = machine.cores_in(&near.intersection(&used));
        busy.iter().any(|threads| threads.len() > 1) && busy.len() < machine.cores_in(near).len()
    })
}

fn misplaced<'a>(
    request: &'a Request,
    groups: &'a [GroupThroughput],
) -> impl Iterator<Item = Caveat> + 'a {
    let placements =
        request.groups.iter().zip(groups).flat_map(|(asked, measured)| {
            asked.placements.iter().map(move |each| (each, measured))
        });
    placements.filter_map(|(placement, measured)| {
        let array = request.kernel.arrays[placement.array].name.clone();
        let (asked, found) = (placement.nodes.clone()?, measured.nodes[&array].clone()?);
        (!found.is_subset(&asked)).then_some(Caveat::Misplaced { array, asked, found })
    })
}
