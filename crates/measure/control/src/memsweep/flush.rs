//! Pushes everything out of a node's caches, by reading more than they hold from each core.

use eaves_bench::pin_thread;
use eaves_topo::{CacheKind, IdSet, Machine};

use eaves_result::Problem;

/// No cache replaces strictly the oldest line, so one capacity is not enough.
const CAPACITIES: u64 = 3;
const SHORTEST_LINE: usize = 32;

/// For one CPU of each core, how much to read. A shared cache is flushed by its last core, once
/// the others have pushed their lines into it.
fn readings(machine: &Machine, cores: &[Vec<u32>]) -> Option<Vec<(u32, u64)>> {
    let bytes = |place: usize| {
        let caches = machine.caches.iter().filter(|cache| {
            cache.kind != CacheKind::Instruction && cache.cpus.contains(cores[place][0])
        });
        let own = caches
            .filter(|cache| cores[place + 1..].iter().all(|later| !cache.cpus.contains(later[0])));
        own.map(|cache| cache.bytes).sum::<Option<u64>>()
    };
    let readings: Vec<_> = (0..cores.len())
        .map(|place| Some((cores[place][0], CAPACITIES * bytes(place)?)))
        .collect::<Option<_>>()?;
    (cores.is_empty() || readings.iter().any(|&(_, bytes)| bytes > 0)).then_some(readings)
}

#[derive(Default)]
pub struct Flushed {
    pub cpus: IdSet,
    /// The largest amount that one of the CPUs read.
    pub max_bytes: u64,
}

/// Gives the CPUs, and the most that one of them read. It moves the calling thread.
pub fn flush(machine: &Machine, node: u32, room: u64) -> Result<Flushed, Problem> {
    let cpus: IdSet = machine
        .cpus
        .iter()
        .filter(|cpu| cpu.allowed && cpu.numa == Some(node))
        .map(|cpu| cpu.id)
        .collect();
    let readings = readings(machine, &machine.cores_in(&cpus));
    let readings = readings.ok_or(Problem::new(
        "the kernel does not tell the caches' sizes",
        "`eaves topo` shows what is missing",
    ))?;
    let Some(most) = readings.iter().map(|&(_, bytes)| bytes).max() else {
        return Ok(Flushed { cpus, max_bytes: 0 });
    };
    if most > room {
        return Err(Problem::new(
            "there is less memory to spare than the caches hold",
            "free some, or run it outside its cgroup",
        ));
    }
    let pages = super::pages::touched(most)?;
    for (cpu, bytes) in readings {
        pin_thread(cpu).map_err(|error| {
            Problem::new(format!("cannot run on CPU {cpu}: {error}"), "sweep again")
        })?;
        let lines = pages.bytes()[..bytes as usize].iter().step_by(SHORTEST_LINE);
        std::hint::black_box(lines.fold(0, |all, byte| all | byte));
    }
    Ok(Flushed { cpus, max_bytes: most })
}
