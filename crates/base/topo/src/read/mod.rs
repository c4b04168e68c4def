//! Builds a [`Machine`] from the files under a [`Root`], naming whatever they do not tell.

mod caches;
mod cgroup;
mod cores;
mod devices;
mod files;
mod kinds;
mod limits;
mod memory;
mod nodes;
mod processor;

use std::collections::{BTreeSet, HashMap};

use crate::gaps::Gaps;
use crate::{Cpu, IdSet, Limits, Machine, Root};

pub use limits::NoCpus;
pub use memory::{MemoryLimit, MemoryRoom};

/// For each CPU, the number of the group that it is in.
type Membership = HashMap<u32, u32>;

impl Limits {
    /// Much quicker than [`Machine::read`] on a large machine.
    pub fn read(root: &Root) -> Result<Self, NoCpus> {
        limits::read(root, &mut Gaps::default())
    }

    /// The cgroup's quota of CPU time, in CPUs.
    pub fn cpu_quota(root: &Root) -> Option<f64> {
        cgroup::quota(root, &mut Gaps::default())
    }
}

impl Machine {
    pub fn read(root: &Root) -> Result<Self, NoCpus> {
        let gaps = &mut Gaps::default();
        let limits = limits::read(root, gaps)?;
        let online = &limits.online;
        let (processor, has_compute_units) = processor::read(root, gaps);
        let sockets = cores::sockets(root, online, gaps);
        let dies = cores::dies(root, online, &sockets, gaps);
        let clusters = cores::clusters(root, online, gaps);
        let cores = cores::cores(root, online, has_compute_units, gaps);
        let caches = caches::read(root, online, gaps);
        let kinds = kinds::read(root, online, &cores, gaps);
        let is_one_socket = sockets.values().collect::<BTreeSet<_>>().len() == 1;
        let nodes = nodes::read(root, online, is_one_socket, gaps);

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
            devices: devices::read(root, online, gaps),
            cpu_quota: cgroup::quota(root, gaps),
            limits,
            unknown: std::mem::take(&mut gaps.0),
        })
    }
}

fn membership<'a>(groups: impl Iterator<Item = (u32, &'a IdSet)>) -> Membership {
    groups.flat_map(|(number, cpus)| cpus.iter().map(move |cpu| (cpu, number))).collect()
}

fn numbered_by_socket(groups: &[IdSet], sockets: &Membership) -> Membership {
    let mut groups: Vec<&IdSet> = groups.iter().collect();
    groups.sort_by_key(|cpus| cpus.first().map(|first| (sockets.get(&first), first)));
    membership((0..).zip(groups))
}
