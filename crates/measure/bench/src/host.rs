//! Describes the machine that benchmarks run on, and chooses CPUs and working-set sizes for it.

use std::sync::Arc;

use eaves_kernel::{Kernel, Library, Settings, Target};
use eaves_result::{Isa, Level, Precision, Problem};
use eaves_topo::{AvailableMemory, Cache, CacheKind, IdSet, Machine, Root};

use crate::BenchError;
use crate::system::cpu;

/// A memory benchmark uses at least this much, and at least `CACHE_MULTIPLE` times all caches.
const MIN_MEMORY_BYTES: u64 = 512 << 20;
const CACHE_MULTIPLE: u64 = 4;
/// A cache that is less than this many times the size of those above it is assumed to be exclusive,
/// since it would otherwise be of no use.
const EXCLUSIVE_BELOW: u64 = 4;

/// The machine that this process runs on, with its ISAs and its available memory.
#[derive(Debug, Clone)]
pub struct Host {
    pub machine: Machine,
    /// The ISAs that the processor supports, from narrow to wide.
    pub targets: Vec<Target>,
    /// The memory that this process may still allocate, if that is known.
    pub room: Option<AvailableMemory>,
}

/// The working set that a set of threads can keep in one cache level, if each has an equal share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct Capacity {
    pub level: Level,
    pub bytes: u64,
}

/// The part of a working set that one thread uses.
pub(crate) struct ThreadLoad {
    pub cpu: u32,
    pub bytes: u64,
}

impl Host {
    pub fn here() -> Result<Self, BenchError> {
        let root = Root::live();
        Ok(Self {
            machine: Machine::read(&root)?,
            targets: cpu::targets(),
            room: AvailableMemory::read(&root),
        })
    }

    /// Widens the affinity mask to `cpus` first. A process that eaves has pinned starts with only the
    /// first of its CPUs in its mask.
    pub fn with_affinity(cpus: Option<Vec<u32>>) -> Result<Self, BenchError> {
        let allowed = cpus.map_or(Ok(()), |cpus| crate::system::thread::allow(&cpus));
        allowed.map_err(BenchError::system(
            "set the affinity to the CPUs that this process was given",
        ))?;
        Self::here()
    }

    /// The data caches of a CPU, from the first level on.
    pub fn caches_of(&self, cpu: u32) -> impl Iterator<Item = &Cache> {
        let caches = self.machine.caches.iter();
        caches.filter(move |cache| cache.kind != CacheKind::Instruction && cache.cpus.contains(cpu))
    }

    /// The cache line size, or 64 if the reported size is missing or implausible.
    pub fn line_bytes(&self) -> usize {
        let first = self.machine.limits.allowed.iter().take(1).flat_map(|cpu| self.caches_of(cpu));
        let claimed = first.filter_map(|cache| cache.line_bytes).next();
        claimed.filter(|bytes| bytes.is_power_of_two() && (16..=256).contains(bytes)).unwrap_or(64)
            as usize
    }

    /// The settings with which to load a kernel for this machine.
    pub fn settings(&self, precision: Precision) -> Settings {
        Settings { precision, line_bytes: self.line_bytes(), defines: Vec::new() }
    }

    /// Loads a built-in kernel by its name, or a kernel from its statements.
    pub fn load_kernel(&self, name: &str, precision: Precision) -> Result<Arc<Kernel>, BenchError> {
        Ok(Arc::new(Library::built_in().load(name, &self.settings(precision))?))
    }

    pub fn widest(&self) -> Target {
        self.targets[self.targets.len() - 1]
    }

    /// Looks up an ISA. The default is the widest, but a strided kernel gets scalar code, because
    /// assembling its vectors lane by lane is slower.
    pub fn target(&self, kernel: &Kernel, isa: Option<Isa>) -> Result<Target, BenchError> {
        let is_wanted = |target: &&Target| match isa {
            Some(isa) => target.isa == isa,
            None => target.isa.is_scalar() || !kernel.is_strided(),
        };
        self.targets.iter().rfind(is_wanted).copied().ok_or_else(|| {
            let names: Vec<String> =
                self.targets.iter().map(|target| target.isa.to_string()).collect();
            BenchError::Isa { isa: isa.unwrap_or(Isa::Scalar), available: names.join(", ") }
        })
    }

    /// One allowed CPU of each core in `among`, in topological order.
    pub fn one_per_core(&self, among: &IdSet) -> Vec<u32> {
        let cores = self.machine.cores_in(&among.intersection(&self.machine.limits.allowed));
        cores.iter().map(|threads| threads[0]).collect()
    }

    /// All allowed CPUs: the first hardware thread of every core, and then their SMT siblings.
    pub fn cores_first(&self) -> Vec<u32> {
        self.machine.smt_layers(&self.machine.limits.allowed).concat()
    }

    /// The capacity of each cache level whose size is known on all of these CPUs.
    pub fn capacities(&self, cpus: &[u32]) -> Vec<Capacity> {
        let used: IdSet = cpus.iter().copied().collect();
        let capacity = |level| {
            let instances = self
                .machine
                .caches
                .iter()
                .filter(|cache| cache.level == level && cache.kind != CacheKind::Instruction);
            let shares = instances.filter_map(|cache| {
                let sharers = cache.cpus.intersection(&used).len() as u64;
                (sharers > 0).then(|| cache.bytes.map(|bytes| bytes / sharers))
            });
            Some(Capacity { level: Level::Cache(level), bytes: shares.min()?? * used.len() as u64 })
        };
        (1..).map_while(capacity).collect()
    }

    /// The level that a working set fits into, according to the reported cache sizes.
    pub fn level_of(&self, cpus: &[u32], bytes: u64) -> Option<Level> {
        let loads: Vec<_> =
            cpus.iter().map(|&cpu| ThreadLoad { cpu, bytes: bytes / cpus.len() as u64 }).collect();
        self.level_among(cpus, &loads)
    }

    /// The level that the data of the threads on `cpus` fit into, while all of `loads` use the caches.
    pub(crate) fn level_among(&self, cpus: &[u32], loads: &[ThreadLoad]) -> Option<Level> {
        let busy: IdSet = loads.iter().map(|load| load.cpu).collect();
        let data_caches = |level| {
            self.machine
                .caches
                .iter()
                .filter(move |cache| cache.level == level && cache.kind != CacheKind::Instruction)
        };
        let holds = |cache: &Cache| {
            let load: u64 = loads
                .iter()
                .filter(|load| cache.cpus.contains(load.cpu))
                .map(|load| load.bytes)
                .sum();
            let users = cache.cpus.intersection(&busy);
            let above = data_caches(cache.level - 1)
                .filter(|above| !above.cpus.intersection(&users).is_empty());
            let (own, above) =
                (cache.bytes.unwrap_or(0), above.filter_map(|above| above.bytes).sum::<u64>());
            load <= if own < EXCLUSIVE_BELOW * above { own + above } else { own }
        };
        let known = self.capacities(cpus).len() as u32;
        let fits = |&level: &u32| {
            data_caches(level)
                .filter(|cache| cpus.iter().any(|&cpu| cache.cpus.contains(cpu)))
                .all(holds)
        };
        (known > 0).then(|| (1..=known).find(fits).map_or(Level::Memory, Level::Cache))
    }

    /// Chooses a working set that lies well inside each level. It omits a cache if the threads' share
    /// of it is too small to tell from the level above, and it omits memory if too little is free.
    pub fn working_set_per_level(&self, cpus: &[u32]) -> Vec<Capacity> {
        let capacities = self.capacities(cpus);
        let mut sizes = Vec::new();
        let mut above = None;
        for &Capacity { level, bytes } in &capacities {
            let size = match above {
                None => Some(bytes / 2),
                Some(above) if bytes >= EXCLUSIVE_BELOW * above => Some((bytes / 2).min(8 * above)),
                Some(above) => (bytes >= above).then_some(above + bytes / 2),
            };
            sizes.extend(size.map(|bytes| Capacity { level, bytes }));
            above = Some(bytes);
        }
        let past_caches = self.size_beyond_caches(cpus);
        let affordable = self.room.as_ref().map_or(u64::MAX, |room| room.bytes / 2);
        let bytes = past_caches.max(MIN_MEMORY_BYTES).min(affordable);
        sizes.extend((bytes >= past_caches).then_some(Capacity { level: Level::Memory, bytes }));
        sizes
    }

    /// The smallest working set of which the caches hold no significant part.
    pub(crate) fn size_beyond_caches(&self, cpus: &[u32]) -> u64 {
        let cached: u64 = self.capacities(cpus).iter().map(|capacity| capacity.bytes).sum();
        (CACHE_MULTIPLE * cached).max(64 << 20)
    }

    /// The default working set for measuring main memory.
    pub fn size_in_memory(&self, cpus: &[u32]) -> Result<u64, BenchError> {
        let size =
            self.working_set_per_level(cpus).into_iter().find(|size| size.level == Level::Memory);
        size.map(|size| size.bytes).ok_or_else(|| {
            Problem::new(
                "too little memory is free for a working set beyond the caches",
                "give a size",
            )
            .into()
        })
    }

    /// Fails if `bytes` do not fit into the available memory, so call it before allocating. It leaves a
    /// margin for page tables, stacks and eaves itself.
    pub fn check_memory(&self, bytes: u64) -> Result<(), BenchError> {
        let needed = bytes.saturating_add(bytes / 256 + (8 << 20));
        match &self.room {
            Some(room) if needed > room.bytes => {
                Err(BenchError::Memory { needed, room: room.clone() })
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use eaves_topo::{Cpu, Limits, Node, Processor};

    use super::*;

    /// A machine with two sockets of four cores with two threads each. CPUs n and n + 8 share a core.
    pub fn two_sockets() -> Host {
        let cpu = |id: u32| {
            let (socket, core) = (Some(id % 8 / 4), Some(id % 8));
            Cpu {
                id,
                socket,
                die: socket,
                cluster: None,
                core,
                numa: socket,
                llc: socket,
                kind: None,
                allowed: true,
            }
        };
        let cores = |range: std::ops::Range<u32>| {
            range.flat_map(|core| [core, core + 8]).collect::<IdSet>()
        };
        let cache = |level, bytes: u64, cpus| Cache {
            level,
            kind: CacheKind::Unified,
            bytes: Some(bytes),
            line_bytes: Some(64),
            ways: Some(8),
            cpus,
        };
        let private =
            |level, bytes| (0..8).map(move |core| cache(level, bytes, cores(core..core + 1)));
        let shared = [0..4, 4..8].map(|range| cache(3, 6 << 20, cores(range)));
        let node = |id: u32| Node {
            id,
            cpus: Some(cores(4 * id..4 * id + 4)),
            memory_bytes: Some(8 << 30),
            distances: None,
        };
        let (all, none) = (cores(0..8), IdSet::default());
        let machine = Machine {
            processor: Processor::default(),
            cpus: (0..16).map(cpu).collect(),
            nodes: vec![node(0), node(1)],
            caches: private(1, 32 << 10).chain(private(2, 1 << 20)).chain(shared).collect(),
            devices: Vec::new(),
            limits: Limits {
                online: all.clone(),
                offline: none.clone(),
                isolated: none,
                cpuset: None,
                allowed: all,
                allowed_nodes: None,
            },
            cpu_quota: None,
            unknown: Vec::new(),
        };
        Host { machine, targets: cpu::targets(), room: None }
    }

    fn kibibytes(sizes: Vec<Capacity>) -> Vec<u64> {
        sizes.iter().map(|size| size.bytes >> 10).collect()
    }

    #[test]
    fn threads_that_share_a_cache_divide_it() {
        let host = two_sockets();
        assert_eq!(kibibytes(host.capacities(&[0, 8])), [32, 1024, 6144]);
        assert_eq!(kibibytes(host.capacities(&[0, 4])), [64, 2048, 12288]);
        assert_eq!(kibibytes(host.capacities(&[0, 1, 4])), [96, 3072, 9216]);
        assert_eq!(host.level_of(&[0, 8], 48 << 10), Some(Level::Cache(2)));
    }

    #[test]
    fn each_default_size_is_in_its_level_unless_another_group_fills_that() {
        let host = two_sockets();
        for cpus in [&[0][..], &[0, 8], &[0, 1, 2, 3], &[0, 1, 4]] {
            let sizes = host.working_set_per_level(cpus);
            assert!(
                sizes.iter().all(|size| host.level_of(cpus, size.bytes) == Some(size.level)),
                "{cpus:?}"
            );
        }
        let beside =
            |cpu| host.level_among(&[0], &[0, cpu].map(|cpu| ThreadLoad { cpu, bytes: 5 << 20 }));
        assert_eq!([1, 4].map(beside), [Some(Level::Memory), Some(Level::Cache(3))]);
    }

    #[test]
    fn sizes_lie_between_the_levels() {
        let host = two_sockets();
        assert_eq!(kibibytes(host.working_set_per_level(&[0])), [16, 256, 3072, 512 << 10]);
        assert_eq!(
            kibibytes(host.working_set_per_level(&[0, 1, 2, 3])),
            [64, 1024, 4096 + 3072, 512 << 10]
        );
    }
}
