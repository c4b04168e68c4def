//! Measures the contents of a machine file, and keeps a cached file up to date.
//!
//! Rates are those of the best sample, since they serve as ceilings. Latencies are medians.

mod arithmetic;
mod drift;
mod hierarchy;
mod integer_accesses;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_pipeline.rs")]
mod pipeline;
mod refresh;
mod roofs;
mod steps;
mod survey;
mod transfers;
#[cfg(target_arch = "x86_64")]
mod translation;

use eaves_machine::MachineFile;

pub use self::drift::{Ceiling, Change, Drift, probe};
pub use self::refresh::{lacks_cores, refresh};
use self::survey::Survey;
pub use self::survey::{Extent, busy_note};
use self::transfers::{Levels, PlainLoops};
use crate::{BenchError, Host};

/// Measures the machine on the allowed CPUs. `progress` receives the stage and the fraction done,
/// unless only the roofs are measured, which is quick.
pub fn measure(
    host: &Host,
    extent: Extent,
    progress: &dyn Fn(&str, f64),
) -> Result<MachineFile, BenchError> {
    match extent {
        Extent::Everything => everything(host, progress),
        Extent::Roofs { cores } => roofs::measure(host, cores),
    }
}

fn everything(host: &Host, progress: &dyn Fn(&str, f64)) -> Result<MachineFile, BenchError> {
    let mut notes = Vec::new();
    let survey = Survey::new(host, Extent::Everything, progress, &mut notes);

    let observed = survey.cache_sizes(host, &survey.latency_curve(host, &mut notes)?);
    let (caches, corrected) =
        (survey.caches(host, &observed), survey.corrected(host, &observed, &mut notes));
    let sizes = survey.working_sets(host, &corrected, &mut notes);
    let mut plain = PlainLoops::new(host, &sizes);
    let mut time_plain_loops = |levels| survey.time_plain_loops(&corrected, &mut plain, levels);
    time_plain_loops(Levels::Caches)?;
    let (clock_hertz, instructions) = survey.instructions(&corrected)?;
    time_plain_loops(Levels::Caches)?;
    time_plain_loops(Levels::Memory)?;
    let mut peaks = survey.peaks(&corrected)?;
    time_plain_loops(Levels::Caches)?;
    let bandwidths = survey.bandwidths(&corrected, &sizes)?;
    time_plain_loops(Levels::Caches)?;
    survey.repeat_joint_peaks(&corrected, &mut peaks)?;
    time_plain_loops(Levels::Memory)?;
    time_plain_loops(Levels::Caches)?;
    let latencies = survey.latencies(&corrected, &sizes)?;
    time_plain_loops(Levels::Caches)?;
    survey.repeat_joint_peaks(&corrected, &mut peaks)?;

    let blank = survey.blank_file(host, clock_hertz);
    let mut file =
        MachineFile { notes, caches, peaks, instructions, bandwidths, latencies, ..blank };
    file.pipeline = survey.pipeline()?;
    file.transfers = plain.transfers(&file);
    file.notes.extend(survey.busy_note());
    Ok(file)
}
