//! The part of a host's topology that a layout needs. An agent on that host works it out.

use eaves_topo::{ExprError, Machine};
use serde::{Deserialize, Serialize};

use super::request::Domain;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostTopology {
    /// The name that the host gives itself.
    pub name: String,
    /// The cores that the job may use, with neighbouring cores next to each other.
    pub cores: Vec<Core>,
    /// The CPUs that each of [`Expressions::ranks`] selects on this host.
    pub rank_cpus: Vec<Vec<u32>>,
    /// The CPUs that [`Expressions::helpers`] selects on this host.
    pub helpers: Option<Vec<u32>>,
}

/// A core's hardware threads, and the ids of the socket, NUMA node and last-level cache that hold it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Core {
    pub cpus: Vec<u32>,
    pub socket: Option<u32>,
    pub numa: Option<u32>,
    pub cache: Option<u32>,
}

/// The user's CPU expressions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Expressions {
    /// One expression for each rank of a host.
    pub ranks: Vec<String>,
    pub helpers: Option<String>,
}

impl HostTopology {
    pub fn new(
        name: String,
        machine: &Machine,
        expressions: &Expressions,
    ) -> Result<Self, ExprError> {
        let core = |cpus: Vec<u32>| {
            let first = machine.cpu(cpus[0])?;
            Some(Core { socket: first.socket, numa: first.numa, cache: first.llc, cpus })
        };
        let select =
            |expression: &String| machine.select(expression).map(|selection| selection.cpus);
        Ok(Self {
            name,
            cores: machine.cores_in(&machine.limits.allowed).into_iter().filter_map(core).collect(),
            rank_cpus: expressions.ranks.iter().map(select).collect::<Result<_, _>>()?,
            helpers: expressions.helpers.as_ref().map(select).transpose()?,
        })
    }

    /// The cores of each domain of a kind, or `None` if the host does not report those domains.
    pub(super) fn domains(&self, kind: Domain) -> Option<Vec<Vec<&Core>>> {
        let mut domains: indexmap::IndexMap<u32, Vec<&Core>> = Default::default();
        for core in &self.cores {
            let id = match kind {
                Domain::Node => 0,
                Domain::Socket => core.socket?,
                Domain::Numa => core.numa?,
                Domain::Cache => core.cache?,
            };
            domains.entry(id).or_default().push(core);
        }
        Some(domains.into_values().collect())
    }
}
