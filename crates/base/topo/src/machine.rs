//! The types that describe a machine's topology. `None` means unknown or not applicable, never
//! zero.

use std::collections::BTreeMap;

use eaves_result::IdSet;
use schemars::JsonSchema;
use serde::Serialize;

use crate::unknown::UnknownFact;

/// The topology of a machine, and the part of it that this process may use.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Machine {
    pub processor: Processor,
    /// The online CPUs, by ascending id.
    pub cpus: Vec<Cpu>,
    /// The NUMA nodes, by ascending id.
    pub nodes: Vec<Node>,
    /// One entry per cache instance, sorted by level, kind and first CPU.
    pub caches: Vec<Cache>,
    /// The GPUs and network cards.
    pub devices: Vec<Device>,
    #[serde(flatten)]
    pub limits: Limits,
    /// The cgroup's quota of CPU time, in CPUs.
    pub cpu_quota: Option<f64>,
    /// The facts that could not be read.
    pub unknown: Vec<UnknownFact>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Processor {
    pub vendor: Option<String>,
    pub model: Option<String>,
    /// The vector and matrix extensions, oldest first.
    pub vector_isa: Option<Vec<&'static str>>,
    pub is_virtual: Option<bool>,
    pub hypervisor: Option<String>,
}

/// A hardware thread. `socket` and `numa` are the kernel's ids. `die`, `cluster`, `core` and `llc`
/// are numbered from 0 across the whole machine.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Cpu {
    pub id: u32,
    pub socket: Option<u32>,
    pub die: Option<u32>,
    pub cluster: Option<u32>,
    pub core: Option<u32>,
    pub numa: Option<u32>,
    /// The last-level cache.
    pub llc: Option<u32>,
    /// The kind of core, which only a hybrid processor has.
    pub kind: Option<CoreKind>,
    /// Whether this process may run on the CPU.
    pub allowed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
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

/// A NUMA node.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Node {
    pub id: u32,
    /// The node's CPUs. The list is empty for a memory-only node, and null if it could not be read.
    pub cpus: Option<IdSet>,
    pub memory_bytes: Option<u64>,
    /// The distance to each node, in the order of the machine's `nodes`.
    pub distances: Option<Vec<u32>>,
}

/// One instance of a cache.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Cache {
    pub level: u32,
    pub kind: CacheKind,
    pub bytes: Option<u64>,
    pub line_bytes: Option<u32>,
    pub ways: Option<u32>,
    /// The CPUs that share the instance.
    pub cpus: IdSet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheKind {
    Data,
    Instruction,
    Unified,
}

impl Cache {
    /// The usual name, such as `L1d`, `L1i` or `L2`.
    pub fn name(&self) -> String {
        let suffix = match self.kind {
            CacheKind::Data => "d",
            CacheKind::Instruction => "i",
            CacheKind::Unified => "",
        };
        format!("L{}{suffix}", self.level)
    }
}

/// A GPU or a network card.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Device {
    /// The domain name, such as `gpu0` or `nic0`. Devices are numbered by PCI address.
    pub name: String,
    pub kind: DeviceKind,
    /// The PCI address.
    pub pci: String,
    /// The kernel's names for the device, such as `eth0`, `mlx5_0` or `card1`.
    pub interfaces: Vec<String>,
    /// The CPUs that are local to the device.
    pub cpus: Option<IdSet>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    Gpu,
    Nic,
}

/// The CPUs and NUMA nodes that this process may use.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Limits {
    pub online: IdSet,
    pub offline: IdSet,
    /// The CPUs that `isolcpus` has removed from the scheduler's load balancing.
    pub isolated: IdSet,
    /// The online CPUs of the cgroup's cpuset, if there is one.
    pub cpuset: Option<IdSet>,
    /// The CPUs that are online, in the cpuset, and in the affinity mask.
    pub allowed: IdSet,
    /// The NUMA nodes on which this process may allocate memory.
    pub allowed_nodes: Option<IdSet>,
}

impl Machine {
    pub fn cpu(&self, id: u32) -> Option<&Cpu> {
        self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok().map(|index| &self.cpus[index])
    }

    pub fn socket_of(&self, cpu: u32) -> Option<u32> {
        self.cpu(cpu)?.socket
    }

    /// Groups the CPUs by a property, such as `|cpu| cpu.socket`.
    pub fn group_by<K: Ord>(&self, key: impl Fn(&Cpu) -> Option<K>) -> BTreeMap<K, IdSet> {
        let mut groups: BTreeMap<K, Vec<u32>> = BTreeMap::new();
        for cpu in &self.cpus {
            if let Some(key) = key(cpu) {
                groups.entry(key).or_default().push(cpu.id);
            }
        }
        groups.into_iter().map(|(key, ids)| (key, ids.into_iter().collect())).collect()
    }

    /// Counts the distinct values of a property among some CPUs. Returns `None` if it is unknown
    /// for any of them.
    pub fn count(&self, among: &IdSet, key: impl Fn(&Cpu) -> Option<u32>) -> Option<usize> {
        let values: Option<IdSet> = among.iter().map(|id| key(self.cpu(id)?)).collect();
        values.map(|values| values.len())
    }

    /// The largest number of NUMA nodes in one socket. It is above 1 under sub-NUMA clustering.
    pub fn nodes_per_socket(&self) -> Option<usize> {
        self.count(&self.limits.online, |cpu| cpu.socket)?;
        let sockets = self.group_by(|cpu| cpu.socket);
        let counts: Option<Vec<usize>> =
            sockets.values().map(|cpus| self.count(cpus, |cpu| cpu.numa)).collect();
        counts?.into_iter().max()
    }
}
