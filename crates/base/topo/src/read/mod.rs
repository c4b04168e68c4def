//! Builds a [`Machine`] from the files under a [`Root`], and records what could not be read.

mod caches;
mod cgroup;
mod cores;
mod devices;
mod files;
mod kinds;
mod limits;
mod membership;
mod memory;
mod nodes;
mod processor;

use std::collections::BTreeSet;

use eaves_result::IdSet;

use self::membership::{membership, numbered_by_socket};
use crate::machine::{Cpu, Limits, Machine};
use crate::root::Root;
use crate::unknown::Unknowns;

pub use limits::NoCpus;
pub use memory::{AvailableMemory, MemoryLimit};

impl Limits {
    /// Reads only the limits, which is much faster than [`Machine::read`] on a large machine.
    pub fn read(root: &Root) -> Result<Self, NoCpus> {
        limits::read(root, &mut Unknowns::default())
    }

    /// The cgroup's quota of CPU time, in CPUs.
    pub fn cpu_quota(root: &Root) -> Option<f64> {
        cgroup::quota(root, &mut Unknowns::default())
    }
}

impl Machine {
    pub fn read(root: &Root) -> Result<Self, NoCpus> {
        let unknowns = &mut Unknowns::default();
        let limits = limits::read(root, unknowns)?;
        let online = &limits.online;
        let processor::Description { processor, has_compute_units } =
            processor::read(root, unknowns);
        let sockets = cores::sockets(root, online, unknowns);
        let dies = cores::dies(root, online, &sockets, unknowns);
        let clusters = cores::clusters(root, online, unknowns);
        let cores = cores::cores(root, online, has_compute_units, unknowns);
        let caches = caches::read(root, online, unknowns);
        let kinds = kinds::read(root, online, &cores, unknowns);
        let is_one_socket = sockets.values().collect::<BTreeSet<_>>().len() == 1;
        let nodes = nodes::read(root, online, is_one_socket, unknowns);

        let numa = membership(nodes.iter().filter_map(|node| Some((node.id, node.cpus.as_ref()?))));
        let numbered = |groups: &[IdSet]| numbered_by_socket(groups, &sockets);
        let (dies, clusters, cores) = (numbered(&dies), numbered(&clusters), numbered(&cores));
        let last_levels = numbered(&caches.last_levels);
        let cpus = online.iter().map(|id| Cpu {
            id,
            socket: sockets.get(&id).copied(),
            die: dies.get(&id).copied(),
            cluster: clusters.get(&id).copied(),
            core: cores.get(&id).copied(),
            numa: numa.get(&id).copied(),
            llc: last_levels.get(&id).copied(),
            kind: kinds.get(&id).copied(),
            allowed: limits.allowed.contains(id),
        });
        Ok(Self {
            processor,
            cpus: cpus.collect(),
            nodes,
            caches: caches.all,
            devices: devices::read(root, online, unknowns),
            cpu_quota: cgroup::quota(root, unknowns),
            limits,
            unknown: std::mem::take(&mut unknowns.facts),
        })
    }
}
