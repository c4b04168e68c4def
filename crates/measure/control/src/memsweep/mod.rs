//! Clears the page cache from a NUMA node, and flushes its CPUs' caches. This needs no privileges,
//! because the kernel drops cached files when a process allocates their node's memory.

mod flush;
mod node;
mod oom;
mod pages;

use eaves_bench::bind_memory;
use eaves_topo::{AvailableMemory, IdSet, Machine, MemoryLimit, Root};
use schemars::JsonSchema;
use serde::Serialize;

use eaves_access::Unavailable;
use eaves_result::Problem;
use flush::Flushed;
use node::NodeMemory;
use oom::OomVictim;

/// Memory is allocated in chunks, and the node is checked again after each.
const MAX_CHUNK_BYTES: u64 = 64 << 20;
const MIN_CHUNK_BYTES: u64 = 1 << 20;

/// The outcome of sweeping one NUMA node.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct SweptNode {
    pub node: u32,
    /// The size of the cached files before the sweep. Shared memory and tmpfs cannot be dropped,
    /// and are left out.
    pub cached_bytes_before: u64,
    /// The size of the cached files after the sweep.
    pub cached_bytes_after: u64,
    /// The memory that was allocated to evict them.
    pub filled_bytes: u64,
    /// The CPUs whose cores' caches were flushed.
    pub flushed_cpus: IdSet,
    /// The largest amount that one of those CPUs read to flush its caches.
    pub flushed_bytes: u64,
    /// The parts of the sweep that were left undone.
    pub unavailable: Unavailable,
}

/// Checks that this process may use the memory of each named node. If none is named, it returns all
/// such nodes.
pub fn choose_nodes(machine: &Machine, named: Option<IdSet>) -> Result<IdSet, Problem> {
    let is_allowed = |id: &u32| {
        machine.limits.allowed_nodes.as_ref().is_none_or(|allowed| allowed.contains(*id))
    };
    let with_memory = machine.nodes.iter().filter(|node| node.memory_bytes != Some(0));
    let usable: IdSet = with_memory.map(|node| node.id).filter(is_allowed).collect();
    let chosen = named.unwrap_or(usable.clone());
    if chosen.is_empty() || !chosen.is_subset(&usable) {
        let others = chosen.difference(&usable).to_string();
        let cause = format!("node {others:?} has no memory that this process may use");
        return Err(Problem::new(cause, format!("choose from {usable}")));
    }
    Ok(chosen)
}

/// Sweeps one node. `progress` is told which fraction of the node is filled.
pub fn sweep(
    machine: &Machine,
    node: u32,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<SweptNode, Problem> {
    let _victim = OomVictim::volunteer();
    let before = NodeMemory::read(&Root::live(), node)?;
    if before.dirty > MIN_CHUNK_BYTES {
        nix::unistd::sync();
    }
    let work = || {
        let root = &Root::live();
        // The policy must be a strict binding. A preference would fall back to other nodes, and
        // drop nothing.
        bind_memory(node).map_err(|error| {
            Problem::new(
                format!("cannot allocate memory on node {node}: {error}"),
                "run outside the cpuset, or allow set_mempolicy in the container",
            )
        })?;
        let mut unavailable = Unavailable::default();
        let Filled { bytes: filled_bytes, stopped_by } = fill(root, node, progress)?;
        unavailable.add_if_some("the rest of the page cache", stopped_by);
        let cached_bytes_after = NodeMemory::read(root, node)?.cached;
        let flushed = flush::flush(machine, node, room(root, &NodeMemory::read(root, node)?).bytes);
        let Flushed { cpus: flushed_cpus, max_bytes: flushed_bytes } =
            unavailable.ok_or_add("the flush of the caches", flushed).unwrap_or_default();
        Ok(SweptNode {
            node,
            cached_bytes_before: before.cached,
            cached_bytes_after,
            filled_bytes,
            flushed_cpus,
            flushed_bytes,
            unavailable,
        })
    };
    // The work has a thread of its own, so that its memory policy and affinity end with it.
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The memory that may still be allocated on a node.
struct Room {
    bytes: u64,
    /// The reason, if that is less than the node has to spare.
    limited_by: Option<Problem>,
}

/// The outcome of filling a node.
struct Filled {
    /// The largest amount that was held.
    bytes: u64,
    /// The reason, if the filling stopped early.
    stopped_by: Option<Problem>,
}

fn room(root: &Root, memory: &NodeMemory) -> Room {
    const CGROUP_MARGIN: u64 = 16 << 20;
    match AvailableMemory::read(root) {
        Some(AvailableMemory { bytes, limit: limit @ MemoryLimit::Cgroup(_) })
            if bytes.saturating_sub(CGROUP_MARGIN) < memory.room() =>
        {
            let why = Problem::new(
                format!("{limit} is too small to fill the node"),
                "run it outside that cgroup",
            );
            Room { bytes: bytes.saturating_sub(CGROUP_MARGIN), limited_by: Some(why) }
        }
        _ => Room { bytes: memory.room(), limited_by: None },
    }
}

/// Allocates memory until no cached file is left, and then frees it.
fn fill(root: &Root, node: u32, progress: &dyn Fn(f64)) -> Result<Filled, Problem> {
    let (mut held, mut filled) = (Vec::new(), 0);
    let first = NodeMemory::read(root, node)?;
    loop {
        let memory = NodeMemory::read(root, node)?;
        let Room { bytes: room, limited_by } = room(root, &memory);
        let stop = move |stopped_by| Ok(Filled { bytes: filled, stopped_by });
        if memory.is_swept() {
            return stop(None);
        }
        if memory.swap_free.saturating_add(MAX_CHUNK_BYTES) < first.swap_free {
            let why = Problem::new(
                "the kernel began to swap out programs instead of dropping cached files",
                "sudo sysctl vm.swappiness=1",
            );
            return stop(Some(why));
        }
        if room < MIN_CHUNK_BYTES {
            return stop(limited_by);
        }
        // The total never exceeds what was available at first, even if another program keeps
        // filling the page cache.
        if filled > first.room() + MAX_CHUNK_BYTES {
            return stop(Some(Problem::new(
                "the node's memory changed during the sweep",
                "stop other work, and sweep again",
            )));
        }
        progress(filled as f64 / (filled + room) as f64);
        let bytes = (room / 2).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        match pages::touched(bytes) {
            Ok(pages) => held.push(pages),
            Err(why) => return stop(Some(why)),
        }
        filled += bytes;
    }
}
