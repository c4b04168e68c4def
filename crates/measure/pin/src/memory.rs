//! The memory policy, which decides on which NUMA nodes the program's pages go.

use std::str::FromStr;

use eaves_result::Problem;
use eaves_topo::{IdSet, Machine, Node};

/// A memory policy. Without a list of nodes, it uses those nearest to the chosen CPUs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MemoryPolicy {
    FirstTouch,
    Interleave(Option<IdSet>),
    Bind(Option<IdSet>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    #[error(
        "expected first-touch, interleave or bind; the last two may name nodes, as in bind:0-1"
    )]
    Syntax,
    #[error("{}", Problem::new(format!("this process cannot use memory on node {node}"), format!("choose from nodes {usable}")))]
    Unusable { node: u32, usable: IdSet },
    #[error("{}", Problem::new(
        format!("cannot tell which usable memory is nearest to CPU {cpu}"),
        "name the nodes, as in --memory bind:0",
    ))]
    NoNearest { cpu: u32 },
}

impl FromStr for MemoryPolicy {
    type Err = MemoryError;

    fn from_str(text: &str) -> Result<Self, MemoryError> {
        let (mode, nodes) = text.split_once(':').map_or((text, None), |(m, list)| (m, Some(list)));
        let list = |list: &str| list.parse().ok().filter(|nodes: &IdSet| !nodes.is_empty());
        let nodes = nodes.map(|nodes| list(nodes).ok_or(MemoryError::Syntax)).transpose()?;
        match (mode.trim().to_ascii_lowercase().as_str(), nodes) {
            ("first-touch" | "local", None) => Ok(Self::FirstTouch),
            ("interleave", nodes) => Ok(Self::Interleave(nodes)),
            ("bind", nodes) => Ok(Self::Bind(nodes)),
            _ => Err(MemoryError::Syntax),
        }
    }
}

/// A policy as `set_mempolicy` takes it.
pub(crate) struct KernelPolicy {
    pub mode: i32,
    pub nodes: IdSet,
}

impl MemoryPolicy {
    pub(crate) fn resolve(
        &self,
        cpus: &[u32],
        machine: &Machine,
    ) -> Result<KernelPolicy, MemoryError> {
        let (mode, named) = match self {
            Self::FirstTouch => {
                return Ok(KernelPolicy { mode: libc::MPOL_LOCAL, nodes: IdSet::default() });
            }
            Self::Interleave(nodes) => (libc::MPOL_INTERLEAVE, nodes),
            Self::Bind(nodes) => (libc::MPOL_BIND, nodes),
        };
        let allowed = machine.limits.allowed_nodes.as_ref();
        let is_usable = |node: &&Node| {
            node.memory_bytes != Some(0) && allowed.is_none_or(|nodes| nodes.contains(node.id))
        };
        let usable: IdSet = machine.nodes.iter().filter(is_usable).map(|node| node.id).collect();
        let nodes = match named {
            Some(nodes) => match nodes.difference(&usable).first() {
                Some(node) => return Err(MemoryError::Unusable { node, usable }),
                None => nodes.clone(),
            },
            None => (cpus.iter())
                .map(|&cpu| nearest(cpu, &usable, machine).ok_or(MemoryError::NoNearest { cpu }))
                .collect::<Result<_, _>>()?,
        };
        Ok(KernelPolicy { mode, nodes })
    }
}

/// The usable node that is nearest to a CPU. Its own node may have no memory, or lie outside the
/// cpuset.
fn nearest(cpu: u32, usable: &IdSet, machine: &Machine) -> Option<u32> {
    let own = machine.cpu(cpu)?.numa?;
    if usable.contains(own) {
        return Some(own);
    }
    let distances = machine.nodes.iter().find(|node| node.id == own)?.distances.as_ref()?;
    let candidates =
        distances.iter().zip(&machine.nodes).filter(|(_, node)| usable.contains(node.id));
    candidates.min_by_key(|(distance, _)| **distance).map(|(_, node)| node.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn policies_are_read_with_and_without_nodes() {
        assert_eq!("Interleave".parse(), Ok(MemoryPolicy::Interleave(None)));
        assert_eq!("bind:0,2".parse(), Ok(MemoryPolicy::Bind(Some([0, 2].into_iter().collect()))));
        for text in ["", "bind:", "bind:x", "first-touch:0", "spread"] {
            assert_eq!(text.parse::<MemoryPolicy>(), Err(MemoryError::Syntax), "{text}");
        }
    }
}
