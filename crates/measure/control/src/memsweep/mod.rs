//! Empties a NUMA node of cached files, and its CPUs' caches of whatever they held. It takes no rights:
//! the kernel drops cached files when their node's memory is asked for.

mod flush;
mod node;
mod oom;
mod pages;

use eaves_bench::bind_memory;
use eaves_topo::{IdSet, Machine, MemoryLimit, MemoryRoom, Root};
use schemars::JsonSchema;
use serde::Serialize;

use eaves_access::Unavailable;
use eaves_result::Problem;
use flush::Flushed;
use node::NodeMemory;
use oom::OomVictim;

/// The room is looked at again after each piece.
const LARGEST_PIECE: u64 = 64 << 20;
const SMALLEST_PIECE: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct SweptNode {
    pub node: u32,
    /// Of cached files. Shared memory and tmpfs cannot be dropped, and are left out.
    pub cached_bytes_before: u64,
    pub cached_bytes_after: u64,
    pub filled_bytes: u64,
    /// Those whose cores were flushed.
    pub flushed_cpus: IdSet,
    /// The most that one of them read for it.
    pub flushed_bytes: u64,
    /// What was left undone.
    pub unavailable: Unavailable,
}

/// Fails unless this process may use memory of each node. With none named, gives all such nodes.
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

/// `progress` is told which share of the filling is done.
pub fn sweep(
    machine: &Machine,
    node: u32,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<SweptNode, Problem> {
    let _victim = OomVictim::volunteer();
    let before = NodeMemory::read(&Root::live(), node)?;
    if before.dirty > SMALLEST_PIECE {
        nix::unistd::sync();
    }
    let work = || {
        let root = &Root::live();
        // A mere preference would spill over to other nodes and drop nothing.
        bind_memory(node).map_err(|error| {
            Problem::new(
                format!("cannot take memory from node {node}: {error}"),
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
    // The binding and the pinning end with the thread.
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
    match MemoryRoom::read(root) {
        Some(MemoryRoom { bytes, limit: limit @ MemoryLimit::Cgroup(_) })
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

/// Takes memory until no cached file is left, and frees it. Gives the most that it held, and what
/// stopped it early.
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
        if memory.swap_free.saturating_add(LARGEST_PIECE) < first.swap_free {
            let why = Problem::new(
                "the kernel began to swap programs out in its place",
                "sudo sysctl vm.swappiness=1",
            );
            return stop(Some(why));
        }
        if room < SMALLEST_PIECE {
            return stop(limited_by);
        }
        // Never more than there was at first, even if another program keeps filling the cache.
        if filled > first.room() + LARGEST_PIECE {
            return stop(Some(Problem::new(
                "the node's memory changed during the sweep",
                "stop other work, and sweep again",
            )));
        }
        progress(filled as f64 / (filled + room) as f64);
        let bytes = (room / 2).clamp(SMALLEST_PIECE, LARGEST_PIECE);
        match pages::touched(bytes) {
            Ok(pages) => held.push(pages),
            Err(why) => return stop(Some(why)),
        }
        filled += bytes;
    }
}
