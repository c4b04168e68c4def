//! Describes a machine in LIKWID's terms: its hardware threads, levels of cache and NUMA domains.

use eaves_topo::{Cache, CacheKind, IdSet, Machine, Root};

/// A hardware thread. An id is `None` if the kernel does not report it.
#[derive(Debug, Clone)]
pub struct HwThread {
    pub id: u32,
    /// The thread's index within its core.
    pub thread: Option<u32>,
    pub core: Option<u32>,
    /// The die's index within its socket.
    pub die: Option<u32>,
    pub socket: Option<u32>,
    pub is_available: bool,
}

#[derive(Debug, Clone)]
pub struct CacheLevel {
    /// The instance that the first CPU uses.
    pub cache: Cache,
    pub sets: Option<u64>,
    pub is_inclusive: Option<bool>,
    /// The CPUs that share each instance.
    pub groups: Vec<Vec<u32>>,
}

#[derive(Debug, Clone)]
pub struct NumaDomain {
    pub id: u32,
    pub cpus: Vec<u32>,
    pub distances: Vec<u32>,
    pub free_bytes: Option<u64>,
    pub total_bytes: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Socket {
    pub id: u32,
    /// The hardware threads of each core.
    pub cores: Vec<Vec<u32>>,
}

/// In every list of CPUs, SMT siblings are adjacent.
#[derive(Debug, Clone)]
pub struct Topology {
    pub threads: Vec<HwThread>,
    pub sockets: Vec<Socket>,
    /// The maximum over the sockets.
    pub cores_per_socket: Option<usize>,
    /// The maximum over the cores.
    pub threads_per_core: Option<usize>,
    /// The data and unified caches.
    pub caches: Vec<CacheLevel>,
    pub numa_domains: Vec<NumaDomain>,
}

impl Topology {
    pub fn of(machine: &Machine) -> Self {
        let in_order = |cpus: &IdSet| machine.cores_in(cpus).concat();
        let by_socket = machine.group_by(|cpu| cpu.socket);
        let by_core = machine.group_by(|cpu| cpu.core);
        let sockets: Vec<_> = by_socket
            .iter()
            .map(|(&id, cpus)| Socket { id, cores: machine.cores_in(cpus) })
            .collect();
        let first_die = |cpus: &IdSet| cpus.iter().filter_map(|id| machine.cpu(id)?.die).min();
        let threads = machine.cpus.iter().map(|cpu| HwThread {
            id: cpu.id,
            thread: cpu
                .core
                .map(|core| by_core[&core].iter().take_while(|&id| id < cpu.id).count() as u32),
            core: cpu.core,
            die: cpu.socket.and_then(|socket| Some(cpu.die? - first_die(&by_socket[&socket])?)),
            socket: cpu.socket,
            is_available: cpu.allowed,
        });

        let data: Vec<&Cache> =
            machine.caches.iter().filter(|cache| cache.kind != CacheKind::Instruction).collect();
        let order = in_order(&machine.limits.online);
        let level = |instances: &[&Cache]| {
            let cache = instances[0].clone();
            let mut groups: Vec<_> = instances.iter().map(|it| in_order(&it.cpus)).collect();
            groups
                .sort_by_cached_key(|group| order.iter().position(|id| Some(id) == group.first()));
            let set_bytes =
                cache.ways.zip(cache.line_bytes).map(|(a, b)| u64::from(a) * u64::from(b));
            CacheLevel {
                sets: cache.bytes.zip(set_bytes).and_then(|(all, set)| all.checked_div(set)),
                is_inclusive: eaves_topo::cpuid::is_inclusive(cache.level),
                cache,
                groups,
            }
        };
        let numa_domains = machine.nodes.iter().map(|node| NumaDomain {
            id: node.id,
            cpus: node.cpus.as_ref().map(in_order).unwrap_or_default(),
            distances: node.distances.clone().unwrap_or_default(),
            free_bytes: free_bytes(node.id, machine.nodes.len() == 1),
            total_bytes: node.memory_bytes,
        });
        let cores = sockets.iter().map(|socket| socket.cores.len());
        Self {
            threads: threads.collect(),
            cores_per_socket: cores.max().filter(|_| !by_core.is_empty()),
            threads_per_core: by_core.values().map(IdSet::len).max(),
            sockets,
            caches: data.chunk_by(|a, b| a.level == b.level).map(level).collect(),
            numa_domains: numa_domains.collect(),
        }
    }
}

fn free_bytes(node: u32, is_only_node: bool) -> Option<u64> {
    let root = Root::live();
    let own = root.text(&format!("sys/devices/system/node/node{node}/meminfo")).ok();
    let text = own.or_else(|| root.text("proc/meminfo").ok().filter(|_| is_only_node))?;
    let (_, free) = text.split_once("MemFree:")?;
    Some(1024 * free.split_whitespace().next()?.parse::<u64>().ok()?)
}
