//! Affinity domains, the named groups of CPUs that expressions select from, and the orders in which
//! their CPUs are numbered.

use std::collections::HashMap;

use eaves_result::IdSet;

use crate::machine::{Cpu, Machine};

/// A named group of CPUs that a CPU expression can select from.
#[derive(Debug, Clone, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Domain {
    /// The name in a CPU expression, such as `S0`.
    pub name: String,
    pub kind: DomainKind,
    /// The CPUs of the domain that this process may use. The list can be empty.
    pub cpus: IdSet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DomainKind {
    Machine,
    Socket,
    Die,
    /// A last-level cache.
    Cache,
    /// A NUMA node that has CPUs.
    Memory,
    /// The performance or the efficiency cores of a hybrid processor.
    Kind,
    /// The CPUs near a GPU or a network card.
    Device,
    Isolated,
}

impl DomainKind {
    /// The kinds whose domains are named by a letter and a number, such as `S0`.
    pub const NUMBERED: [(char, Self); 4] =
        [('S', Self::Socket), ('D', Self::Die), ('C', Self::Cache), ('M', Self::Memory)];

    /// The id of the domain of this kind that contains the CPU.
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
    /// Lists `N`, sockets, dies, last-level caches, nodes with CPUs, core kinds, devices and
    /// `isolated`, in that order. A domain keeps its number when a cpuset empties earlier ones.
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
            // Isolated CPUs are outside the default affinity mask, so only the cpuset limits them.
            let cpus =
                limits.isolated.intersection(limits.cpuset.as_ref().unwrap_or(&limits.online));
            domains.push(Domain { name: "isolated".into(), kind: DomainKind::Isolated, cpus });
        }
        domains
    }

    /// Groups the CPUs by core, with neighbouring cores next to each other.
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

    /// Groups the CPUs by SMT position: the first thread of every core, then the second of every
    /// core that has one, and so on.
    pub fn smt_layers(&self, cpus: &IdSet) -> Vec<Vec<u32>> {
        transpose(&self.cores_in(cpus))
    }
}

/// Collects the first item of every list, then the second of every list, and so on.
pub fn transpose<T: Clone>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    let mut layers: Vec<Vec<T>> = vec![Vec::new(); lists.iter().map(Vec::len).max().unwrap_or(0)];
    for list in lists {
        layers.iter_mut().zip(list).for_each(|(layer, item)| layer.push(item.clone()));
    }
    layers
}
