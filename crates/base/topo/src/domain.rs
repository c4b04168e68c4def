//! The named groups of CPUs that expressions count in, and the orders of their CPUs.

use std::collections::HashMap;

use crate::{Cpu, IdSet, Machine};

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Domain {
    pub name: String,
    pub kind: DomainKind,
    /// Only those that this process may use, so it can be empty.
    pub cpus: IdSet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DomainKind {
    Machine,
    Socket,
    Die,
    Cache,
    Memory,
    Kind,
    Device,
    Isolated,
}

impl DomainKind {
    /// The kinds that are a letter and a number.
    pub const NUMBERED: [(char, Self); 4] =
        [('S', Self::Socket), ('D', Self::Die), ('C', Self::Cache), ('M', Self::Memory)];

    /// Which domain of this kind a CPU is in.
    pub fn of(self, cpu: &Cpu) -> Option<u32> {
        match self {
            Self::Socket => cpu.socket,
            Self::Die => cpu.die,
            Self::Cache => cpu.llc,
            Self::Memory => cpu.numa,
            Self::Machine | Self::Kind | Self::Device | Self::Isolated => Some(0),
        }
    }
}

impl Machine {
    /// `N`, sockets, dies, last-level caches, nodes with CPUs, core kinds, devices, `isolated`.
    /// A domain keeps its number when a cpuset empties those before it.
    pub fn domains(&self) -> Vec<Domain> {
        let limits = &self.limits;
        let domain = |name: String, kind, cpus: &IdSet| Domain {
            name,
            kind,
            cpus: cpus.intersection(&limits.allowed),
        };
        let mut domains = vec![domain("N".into(), DomainKind::Machine, &limits.online)];
        for (letter, kind) in DomainKind::NUMBERED {
            let groups = self.group_by(|cpu| kind.of(cpu));
            let numbered = groups.values().enumerate();
            domains.extend(numbered.map(|(n, cpus)| domain(format!("{letter}{n}"), kind, cpus)));
        }
        for (kind, cpus) in self.group_by(|cpu| cpu.kind) {
            domains.push(domain(kind.name().into(), DomainKind::Kind, &cpus));
        }
        for device in &self.devices {
            let near = device.cpus.as_ref();
            domains.extend(near.map(|cpus| domain(device.name.clone(), DomainKind::Device, cpus)));
        }
        if !limits.isolated.is_empty() {
            // These are outside everyone's affinity mask by design, so only the cpuset limits them.
            let cpus =
                limits.isolated.intersection(limits.cpuset.as_ref().unwrap_or(&limits.online));
            domains.push(Domain { name: "isolated".into(), kind: DomainKind::Isolated, cpus });
        }
        domains
    }

    /// The threads of each core, with neighbouring cores next to each other.
    pub fn cores_in(&self, cpus: &IdSet) -> Vec<Vec<u32>> {
        let members: Vec<&Cpu> = cpus.iter().filter_map(|id| self.cpu(id)).collect();
        let mut first_of_node = HashMap::new();
        for cpu in &members {
            first_of_node.entry((cpu.socket, cpu.numa)).or_insert(cpu.id);
        }
        let mut sorted = members;
        sorted.sort_by_key(|cpu| {
            (cpu.socket, cpu.die, first_of_node[&(cpu.socket, cpu.numa)], cpu.llc, cpu.core)
        });
        let cores = sorted.chunk_by(|a, b| a.core.is_some() && a.core == b.core);
        cores.map(|core| core.iter().map(|cpu| cpu.id).collect()).collect()
    }

    /// The first thread of every core, then the second of every core that has one, and so on.
    pub fn smt_layers(&self, cpus: &IdSet) -> Vec<Vec<u32>> {
        transpose(&self.cores_in(cpus))
    }
}

/// Every list's first item, then every list's second, and so on.
pub(crate) fn transpose<T: Clone>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    let mut layers: Vec<Vec<T>> = vec![Vec::new(); lists.iter().map(Vec::len).max().unwrap_or(0)];
    for list in lists {
        layers.iter_mut().zip(list).for_each(|(layer, item)| layer.push(item.clone()));
    }
    layers
}
