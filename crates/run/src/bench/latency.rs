//! `eaves bench latency`: load latency against working-set size, under load, and between NUMA nodes.

use eaves_bench::latency::loaded::{self, LoadedLatency};
use eaves_bench::latency::numa::{self, NodeAccess};
use eaves_bench::latency::{self, WorkingSetLatency};
use eaves_bench::{BenchError, Budget, Capacity, Host};
use eaves_result::Problem;
use schemars::JsonSchema;
use serde::Serialize;

use super::cpus::select_cpus;
use super::progress::{Progress, measure_each};
use super::range::SizeRange;
use super::warnings::{describe_disturbances, disturbance_warning};

const NO_HUGE_PAGES: &str = "The TLB cost is n/a where the kernel gave no huge pages to compare with. \
An administrator can allow them: echo madvise > /sys/kernel/mm/transparent_hugepage/enabled";

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// A CPU expression, whose first CPU chases the pointers. The default is one CPU of each core.
    pub cpus: Option<String>,
    /// The only working set to measure. The default is `range` for [`Plan::by_size`], and otherwise
    /// a size well beyond the caches.
    pub bytes: Option<u64>,
    pub range: SizeRange,
    /// The time for each measurement. Each benchmark has its own default.
    pub budget: Option<Budget>,
}

/// The load latency of one CPU against the size of the working set.
#[derive(Serialize, JsonSchema)]
pub struct Latencies {
    pub cpu: u32,
    pub points: Vec<WorkingSetLatency>,
    /// The reported sizes of the CPU's caches.
    pub capacities: Vec<Capacity>,
    pub warnings: Vec<String>,
}

/// The latency of memory against the bandwidth that other threads draw.
#[derive(Serialize, JsonSchema)]
pub struct LoadedLatencies {
    /// The first CPU chases pointers, and the others generate the load.
    pub cpus: Vec<u32>,
    pub points: Vec<LoadedLatency>,
    pub warnings: Vec<String>,
}

/// The latency and bandwidth between NUMA nodes.
#[derive(Serialize, JsonSchema)]
pub struct NumaMatrix {
    /// The pairs of nodes, ordered by the node of the CPUs and then by the node of the memory.
    pub points: Vec<NodeAccess>,
    pub warnings: Vec<String>,
}

/// A request with its CPUs chosen. It can run any of the three benchmarks.
pub struct Plan {
    request: Request,
    host: Host,
    cpus: Vec<u32>,
}

impl Plan {
    pub fn new(request: Request) -> Result<Self, BenchError> {
        let host = Host::here()?;
        let cpus = match &request.cpus {
            Some(expression) => select_cpus(&host, expression)?,
            None => host.one_per_core(&host.machine.limits.allowed),
        };
        Ok(Self { request, host, cpus })
    }

    pub fn by_size(&self, progress: Progress) -> Result<Latencies, BenchError> {
        let (Self { request, host, .. }, cpu) = (self, self.cpus[0]);
        let sizes = match request.bytes {
            Some(bytes) => vec![bytes],
            None => request.range.sizes(4096, || host.size_in_memory(&[cpu]))?,
        };
        sizes.iter().rev().try_for_each(|&bytes| latency::validate(host, bytes))?;
        let budget = request.budget.unwrap_or(Budget::BRIEF);
        let points = measure_each("latency", &sizes, progress, |&bytes| {
            latency::measure(host, cpu, bytes, budget)
        })?;
        let mut warnings = disturbance_warning(points.iter().map(|point| &point.quality.disturbed));
        if points.iter().any(|point| point.tlb_seconds.is_none()) {
            warnings.push(NO_HUGE_PAGES.into());
        }
        Ok(Latencies { cpu, points, capacities: host.capacities(&[cpu]), warnings })
    }

    pub fn under_load(&self, progress: Progress) -> Result<LoadedLatencies, BenchError> {
        let Self { request, host, cpus } = self;
        let bytes = request.bytes.map_or_else(|| host.size_in_memory(cpus), Ok)?;
        let budget = request.budget.unwrap_or(Budget::DEFAULT);
        let points = loaded::measure(host, cpus, bytes, budget, &|done| {
            progress("latency under load", done)
        })?;
        let warnings = disturbance_warning(points.iter().map(|point| &point.quality.disturbed));
        Ok(LoadedLatencies { cpus: cpus.clone(), points, warnings })
    }

    pub fn between_nodes(&self, progress: Progress) -> anyhow::Result<NumaMatrix> {
        let Self { request, host, cpus } = self;
        let pairs = numa::pairs(host, &cpus.iter().copied().collect());
        anyhow::ensure!(
            !pairs.is_empty(),
            "the kernel reports no NUMA node for these CPUs\n  see: eaves topo"
        );
        let budget = request.budget.unwrap_or(Budget::DEFAULT);
        let points = measure_each("NUMA nodes", &pairs, progress, |pair| {
            pair.measure(host, request.bytes, budget)
        })?;
        let mut warnings = Vec::new();
        for point in &points {
            let pair = format!("from node {} to node {}", point.cpu_node, point.memory_node);
            if let Some(Problem { cause, remedy }) = &point.problem.0 {
                warnings.push(format!("{pair} is n/a: {cause}; {remedy}"));
            }
            if !point.disturbed.is_empty() {
                warnings.push(format!("{pair}: {}", describe_disturbances(&point.disturbed)));
            }
        }
        warnings.extend(disturbance_warning(points.iter().map(|point| &point.disturbed)));
        Ok(NumaMatrix { points, warnings })
    }
}
