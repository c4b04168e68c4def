//! What a machine consists of. `None` always means unknown or not applicable, never zero.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Gap, IdSet};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Machine {
    pub processor: Processor,
    /// The online CPUs, by ascending id.
    pub cpus: Vec<Cpu>,
    /// By ascending id.
    pub nodes: Vec<Node>,
    /// One per instance, by level, kind and first CPU.
    pub caches: Vec<Cache>,
    pub devices: Vec<Device>,
    #[serde(flatten)]
    pub limits: Limits,
    /// Quota of CPU time, in CPUs.
    pub cpu_quota: Option<f64>,
    pub unknown: Vec<Gap>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Processor {
    pub vendor: Option<String>,
    pub model: Option<String>,
    /// Vector and matrix extensions, oldest first.
    pub vector_isa: Option<Vec<&'static str>>,
    pub is_virtual: Option<bool>,
    pub hypervisor: Option<String>,
}

/// A hardware thread. `socket` and `numa` are the kernel's ids; `die`, `cluster`, `core` and `llc`
/// count from 0 through the whole machine.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cpu {
    pub id: u32,
    pub socket: Option<u32>,
    pub die: Option<u32>,
    pub cluster: Option<u32>,
    pub core: Option<u32>,
    pub numa: Option<u32>,
    pub llc: Option<u32>,
    /// Only on a hybrid processor.
    pub kind: Option<CoreKind>,
    pub allowed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CoreKind {
    Performance,
    Efficiency,
}

impl CoreKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Performance => "performance",
            Self::Efficiency => "efficiency",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Node {
    pub id: u32,
    /// `None` where the list could not be read; empty for a node that is only memory.
    pub cpus: Option<IdSet>,
    pub memory_bytes: Option<u64>,
    /// To each node, in the order of [`Machine::nodes`].
    pub distances: Option<Vec<u32>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cache {
    pub level: u32,
    pub kind: CacheKind,
    pub bytes: Option<u64>,
    pub line_bytes: Option<u32>,
    pub ways: Option<u32>,
    pub cpus: IdSet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheKind {
    Data,
    Instruction,
    Unified,
}

impl Cache {
    /// `L1d`, `L1i`, `L2`.
    pub fn name(&self) -> String {
        let suffix = match self.kind {
            CacheKind::Data => "d",
            CacheKind::Instruction => "i",
            CacheKind::Unified => "",
        };
        format!("L{}{suffix}", self.level)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Device {
    /// `gpu0` or `nic0`, numbered by PCI address.
    pub name: String,
    pub kind: DeviceKind,
    pub pci: String,
    /// The kernel's names for it, such as `eth0`, `mlx5_0` or `card1`.
    pub interfaces: Vec<String>,
    /// The CPUs nearest to it.
    pub cpus: Option<IdSet>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    Gpu,
    Nic,
}

/// Which CPUs and nodes this process may use.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Limits {
    pub online: IdSet,
    pub offline: IdSet,
    /// Taken out of the scheduler's hands with `isolcpus`.
    pub isolated: IdSet,
    pub cpuset: Option<IdSet>,
    /// Online, in the cpuset, and in the affinity mask.
    pub allowed: IdSet,
    pub allowed_nodes: Option<IdSet>,
}

impl Machine {
    pub fn cpu(&self, id: u32) -> Option<&Cpu> {
        self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok().map(|index| &self.cpus[index])
    }

    pub fn socket_of(&self, cpu: u32) -> Option<u32> {
        self.cpu(cpu)?.socket
    }

    /// The CPUs that have each value of a property, such as `|cpu| cpu.socket`.
    pub fn group_by<K: Ord>(&self, key: impl Fn(&Cpu) -> Option<K>) -> BTreeMap<K, IdSet> {
        let mut groups: BTreeMap<K, Vec<u32>> = BTreeMap::new();
        for cpu in &self.cpus {
            if let Some(key) = key(cpu) {
                groups.entry(key).or_default().push(cpu.id);
            }
        }
        groups.into_iter().map(|(key, ids)| (key, ids.into_iter().collect())).collect()
    }

    /// How many values a property takes among some CPUs. `None` if it is unknown for any of them.
    pub fn count(&self, among: &IdSet, key: impl Fn(&Cpu) -> Option<u32>) -> Option<usize> {
        let values: Option<IdSet> = among.iter().map(|id| key(self.cpu(id)?)).collect();
        values.map(|values| values.len())
    }

    /// The most NUMA nodes that a socket is split into. Above 1, that is sub-NUMA clustering.
    pub fn nodes_per_socket(&self) -> Option<usize> {
        self.count(&self.limits.online, |cpu| cpu.socket)?;
        let sockets = self.group_by(|cpu| cpu.socket);
        let counts: Option<Vec<usize>> =
            sockets.values().map(|cpus| self.count(cpus, |cpu| cpu.numa)).collect();
        counts?.into_iter().max()
    }
}
