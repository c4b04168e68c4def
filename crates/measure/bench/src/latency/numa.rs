//! Latency and bandwidth from the cores of each NUMA node to the memory of each.

use eaves_result::Precision;
use eaves_topo::IdSet;
use serde::Serialize;

use super::Chase;
use crate::system::pages::PageSize;
use crate::throughput::{Effort, Request};
use crate::{BenchError, Budget, Disturbance, Host, Placement};

/// The cores of one node, and the memory of one.
#[derive(Debug, Clone)]
pub struct Pair {
    pub cpu_node: u32,
    pub memory_node: u32,
    cpus: Vec<u32>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub cpu_node: u32,
    pub memory_node: u32,
    pub bytes: u64,
    /// Of one thread.
    pub seconds: Option<f64>,
    /// Of the `load` kernel, on one thread of each core.
    pub bytes_per_second: Option<f64>,
    pub threads: usize,
    pub disturbed: Vec<Disturbance>,
    pub cause: Option<String>,
    pub remedy: Option<&'static str>,
}

/// Among the nodes that have some of these CPUs, and those whose memory may be used.
pub fn pairs(host: &Host, among: &IdSet) -> Vec<Pair> {
    let with_cpus = host.machine.group_by(|cpu| cpu.numa.filter(|_| among.contains(cpu.id)));
    let memory_nodes = host.memory_nodes();
    let pairs = with_cpus.iter().flat_map(|(&cpu_node, cpus)| {
        let cpus = host.one_per_core(cpus);
        memory_nodes.iter().map(move |memory_node| Pair {
            cpu_node,
            memory_node,
            cpus: cpus.clone(),
        })
    });
    pairs.filter(|pair| !pair.cpus.is_empty()).collect()
}

impl Pair {
    pub fn measure(
        &self,
        host: &Host,
        bytes: Option<u64>,
        budget: Budget,
    ) -> Result<Point, BenchError> {
        let Self { cpu_node, memory_node, ref cpus } = *self;
        let bytes = bytes.map_or_else(|| host.size_in_memory(cpus), Ok)?;
        let node: IdSet = [memory_node].into_iter().collect();
        // With one node there is nothing to ask for, and a container may forbid the asking.
        let asked = (host.memory_nodes().len() > 1).then_some(&node);
        let chased = Chase { cpus: &cpus[..1], bytes, page_size: PageSize::Huge, node: asked }
            .measure(host, budget)?;

        let mut request =
            Request::new(host.built_in("load", Precision::Double)?, host.widest(), cpus, bytes);
        (request.huge_pages, request.effort) = (true, Effort::Timed(budget));
        request.groups[0].placements.push(Placement { array: 0, nodes: asked.cloned(), shift: 0 });
        let streamed = request.measure(host)?;

        let mut found = streamed.groups[0].nodes.values().chain([&chased.nodes]).flatten();
        let is_there = found.all(|found| found.is_subset(&node));
        Ok(Point {
            cpu_node,
            memory_node,
            bytes,
            seconds: is_there.then_some(chased.step.median),
            bytes_per_second: is_there.then_some(streamed.rates.bytes_per_second),
            threads: cpus.len(),
            disturbed: [chased.step.quality.disturbed, streamed.quality.disturbed].concat(),
            cause: (!is_there).then(|| {
                format!("node {memory_node} had too little free memory for the working set")
            }),
            remedy: (!is_there).then_some("give a smaller --size"),
        })
    }
}
