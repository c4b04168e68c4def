//! Flushes the caches of a NUMA node, by reading more than they hold on each core.

use eaves_bench::pin_thread;
use eaves_topo::{CacheKind, IdSet, Machine};

use eaves_result::Problem;

/// No cache uses strict LRU replacement, so reading its capacity once is not enough.
const CAPACITY_FACTOR: u64 = 3;
const MIN_LINE_BYTES: usize = 32;

/// The amount that one CPU reads.
struct Read {
    cpu: u32,
    bytes: u64,
}

/// Plans a read on one CPU of each core. The last core of a shared cache flushes it, after the
/// others have evicted their lines into it.
fn plan_reads(machine: &Machine, cores: &[Vec<u32>]) -> Option<Vec<Read>> {
    let bytes = |index: usize| {
        let caches = machine.caches.iter().filter(|cache| {
            cache.kind != CacheKind::Instruction && cache.cpus.contains(cores[index][0])
        });
        let own = caches
            .filter(|cache| cores[index + 1..].iter().all(|later| !cache.cpus.contains(later[0])));
        own.map(|cache| cache.bytes).sum::<Option<u64>>()
    };
    let reads: Vec<_> = (0..cores.len())
        .map(|index| Some(Read { cpu: cores[index][0], bytes: CAPACITY_FACTOR * bytes(index)? }))
        .collect::<Option<_>>()?;
    (cores.is_empty() || reads.iter().any(|read| read.bytes > 0)).then_some(reads)
}

#[derive(Default)]
pub struct Flushed {
    pub cpus: IdSet,
    /// The largest amount that one of the CPUs read.
    pub max_bytes: u64,
}

/// Flushes the caches with at most `room` bytes of memory. It changes the affinity of the calling
/// thread.
pub fn flush(machine: &Machine, node: u32, room: u64) -> Result<Flushed, Problem> {
    let cpus: IdSet = machine
        .cpus
        .iter()
        .filter(|cpu| cpu.allowed && cpu.numa == Some(node))
        .map(|cpu| cpu.id)
        .collect();
    let reads = plan_reads(machine, &machine.cores_in(&cpus));
    let reads = reads.ok_or(Problem::new(
        "the kernel does not report the cache sizes",
        "`eaves topo` shows what is missing",
    ))?;
    let Some(max_bytes) = reads.iter().map(|read| read.bytes).max() else {
        return Ok(Flushed { cpus, max_bytes: 0 });
    };
    if max_bytes > room {
        return Err(Problem::new(
            "there is less memory to spare than the caches hold",
            "free some, or run it outside its cgroup",
        ));
    }
    let pages = super::pages::touched(max_bytes)?;
    for Read { cpu, bytes } in reads {
        pin_thread(cpu).map_err(|error| {
            Problem::new(format!("cannot run on CPU {cpu}: {error}"), "sweep again")
        })?;
        let lines = pages.bytes()[..bytes as usize].iter().step_by(MIN_LINE_BYTES);
        std::hint::black_box(lines.fold(0, |all, byte| all | byte));
    }
    Ok(Flushed { cpus, max_bytes })
}
