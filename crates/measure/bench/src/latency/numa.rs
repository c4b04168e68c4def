//! Measures latency and bandwidth from the cores of each NUMA node to the memory of each node.

use eaves_result::{MaybeProblem, Precision, Problem};
use eaves_topo::IdSet;
use serde::Serialize;

use super::chase::Chase;
use crate::system::pages::PageSize;
use crate::throughput::{Effort, Request};
use crate::{BenchError, Budget, Disturbance, Host, Placement};

/// The node whose cores run the benchmark, and the node that holds its data.
#[derive(Debug, Clone)]
pub struct NodePair {
    pub cpu_node: u32,
    pub memory_node: u32,
    cpus: Vec<u32>,
}

/// The latency and bandwidth from the cores of one NUMA node to the memory of one.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct NodeAccess {
    pub cpu_node: u32,
    pub memory_node: u32,
    /// The size of the working set.
    pub bytes: u64,
    /// The load latency of one thread.
    pub seconds: Option<f64>,
    /// The bandwidth of the `load` kernel, with one thread on each core.
    pub bytes_per_second: Option<f64>,
    /// The number of threads that measured the bandwidth.
    pub threads: usize,
    pub disturbed: Vec<Disturbance>,
    #[serde(flatten)]
    pub problem: MaybeProblem,
}

/// Pairs each node that has some of these CPUs with each node whose memory may be used.
pub fn pairs(host: &Host, among: &IdSet) -> Vec<NodePair> {
    let with_cpus = host.machine.group_by(|cpu| cpu.numa.filter(|_| among.contains(cpu.id)));
    let memory_nodes = host.memory_nodes();
    let pairs = with_cpus.iter().flat_map(|(&cpu_node, cpus)| {
        let cpus = host.one_per_core(cpus);
        memory_nodes.iter().map(move |memory_node| NodePair {
            cpu_node,
            memory_node,
            cpus: cpus.clone(),
        })
    });
    pairs.filter(|pair| !pair.cpus.is_empty()).collect()
}

impl NodePair {
    /// Without `bytes`, it uses the default working set for main memory.
    pub fn measure(
        &self,
        host: &Host,
        bytes: Option<u64>,
        budget: Budget,
    ) -> Result<NodeAccess, BenchError> {
        let Self { cpu_node, memory_node, ref cpus } = *self;
        let bytes = bytes.map_or_else(|| host.size_in_memory(cpus), Ok)?;
        let node: IdSet = [memory_node].into_iter().collect();
        // With one node no memory policy is needed, and a container may forbid setting one.
        let asked = (host.memory_nodes().len() > 1).then_some(&node);
        let chased = Chase { cpus: &cpus[..1], bytes, page_size: PageSize::Huge, node: asked }
            .measure(host, budget)?;

        let mut request =
            Request::new(host.load_kernel("load", Precision::Double)?, host.widest(), cpus, bytes);
        (request.huge_pages, request.effort) = (true, Effort::Timed(budget));
        request.groups[0].placements.push(Placement { array: 0, nodes: asked.cloned(), shift: 0 });
        let streamed = request.measure(host)?;

        let mut found = streamed.groups[0].nodes.values().chain([&chased.nodes]).flatten();
        let is_there = found.all(|found| found.is_subset(&node));
        let problem = (!is_there).then(|| {
            let cause =
                format!("node {memory_node} had too little free memory for the working set");
            Problem::new(cause, "give a smaller --size")
        });
        Ok(NodeAccess {
            cpu_node,
            memory_node,
            bytes,
            seconds: is_there.then_some(chased.step.median),
            bytes_per_second: is_there.then_some(streamed.rates.bytes_per_second),
            threads: cpus.len(),
            disturbed: [chased.step.quality.disturbed, streamed.quality.disturbed].concat(),
            problem: problem.into(),
        })
    }
}
