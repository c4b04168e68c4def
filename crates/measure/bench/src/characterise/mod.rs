//! Measures the contents of a machine file, and keeps a cached file up to date.
//!
//! Rates are those of the best sample, since they serve as ceilings. Latencies are medians.

mod arithmetic;
mod drift;
mod hierarchy;
mod refresh;
mod steps;
mod survey;
mod transfers;

use eaves_machine::{MachineFile, Topology};
use eaves_topo::Cpu;

pub use self::drift::{Ceiling, Change, Drift, probe};
pub use self::refresh::refresh;
use self::survey::Survey;
pub use self::survey::busy_note;
use self::transfers::{Levels, PlainLoops};
use crate::{BenchError, Host};

/// Measures the machine on the allowed CPUs. `progress` receives the stage and the fraction done.
pub fn measure(host: &Host, progress: &dyn Fn(&str, f64)) -> Result<MachineFile, BenchError> {
    let (machine, mut notes) = (&host.machine, Vec::new());
    let survey = Survey::new(host, progress, &mut notes);
    let used = &survey.used;

    let observed = survey.cache_sizes(host, &mut notes)?;
    let (caches, corrected) =
        (survey.caches(host, &observed), survey.corrected(host, &observed, &mut notes));
    let sizes = survey.working_sets(host, &corrected, &mut notes);
    let mut plain = PlainLoops::new(host, &sizes);
    let mut time_plain_loops = |levels| survey.time_plain_loops(&corrected, &mut plain, levels);
    time_plain_loops(Levels::Caches)?;
    let (clock_hertz, instructions) = survey.instructions(&corrected)?;
    time_plain_loops(Levels::Caches)?;
    let peaks = survey.peaks(&corrected)?;
    time_plain_loops(Levels::Caches)?;
    let bandwidths = survey.bandwidths(&corrected, &sizes)?;
    time_plain_loops(Levels::Caches)?;
    time_plain_loops(Levels::Memory)?;
    time_plain_loops(Levels::Caches)?;
    let latencies = survey.latencies(&corrected, &sizes)?;
    time_plain_loops(Levels::Caches)?;

    let count = |key| machine.count(used, key).unwrap_or(1) as u32;
    let threads_per_core = machine.cores_in(used).iter().map(Vec::len).max().unwrap_or(1) as u32;
    let mut file = MachineFile {
        schema: None,
        name: machine.processor.model.clone().unwrap_or("Unknown processor".into()),
        origin: format!("measured by eaves {}", env!("CARGO_PKG_VERSION")),
        notes,
        clock_hertz,
        topology: Topology {
            sockets: count(|cpu: &Cpu| cpu.socket),
            numa_nodes: machine.count(used, |cpu| cpu.numa).unwrap_or(1) as u32,
            cores: survey.cores.len() as u32,
            threads_per_core,
        },
        caches,
        peaks,
        instructions,
        bandwidths,
        latencies,
        transfers: Vec::new(),
        target: None,
        power: None,
    };
    file.transfers = plain.transfers(&file);
    file.notes.extend(survey.busy_note());
    Ok(file)
}
