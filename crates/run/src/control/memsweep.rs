//! `eaves memsweep`: clears the page cache from NUMA nodes, and flushes their CPUs' caches.

use eaves_control::Unavailable;
use eaves_control::memsweep::SweptNode;
pub use eaves_control::memsweep::choose_nodes;
use eaves_result::Problem;
use eaves_topo::{IdSet, Machine};
use schemars::JsonSchema;
use serde::Serialize;

/// The outcome of sweeping NUMA nodes.
#[derive(Serialize, JsonSchema)]
pub struct SweptNodes {
    pub nodes: Vec<SweptNode>,
}

impl SweptNodes {
    /// Everything that was left undone on any node.
    pub fn unavailable(&self) -> Unavailable {
        let mut unavailable = Unavailable::default();
        self.nodes.iter().for_each(|node| unavailable.merge(&node.unavailable));
        unavailable
    }
}

/// The NUMA nodes that these CPUs belong to.
pub fn nodes_of(machine: &Machine, cpus: &IdSet) -> IdSet {
    cpus.iter().filter_map(|cpu| machine.cpu(cpu)?.numa).collect()
}

/// Sweeps nodes that [`choose_nodes`] has accepted. `progress` is told the current node, and which
/// fraction of it is filled.
pub fn sweep(
    machine: &Machine,
    nodes: &IdSet,
    progress: &(dyn Fn(u32, f64) + Sync),
) -> Result<SweptNodes, Problem> {
    let sweep_node = |node| {
        progress(node, 0.0);
        eaves_control::memsweep::sweep(machine, node, &|done| progress(node, done))
    };
    Ok(SweptNodes { nodes: nodes.iter().map(sweep_node).collect::<Result<_, _>>()? })
}
