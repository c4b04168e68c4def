//! Measures the parts of a machine file again whose ceilings have changed, and keeps the rest.

use eaves_machine::MachineFile;
use eaves_result::Level;

use super::drift::{Ceiling, Change};
use super::hierarchy::WorkingSet;
use super::survey::{Survey, busy_note};
use super::transfers::{Levels, PlainLoops};
use crate::{BenchError, Host};

/// The order in which the plain loops are timed. The caches get three measurements.
const PLAIN_LOOP_ROUNDS: [Levels; 4] =
    [Levels::Caches, Levels::Memory, Levels::Caches, Levels::Caches];

/// Whether a change makes the rows of this working set stale.
fn is_affected(
    change: &Change,
    old: &MachineFile,
    &WorkingSet { cores, size }: &WorkingSet,
) -> bool {
    let is_private =
        |level| old.caches.iter().any(|it| Level::Cache(it.level) == level && it.cores == 1);
    match change.ceiling {
        Ceiling::CacheSize(level) => size.level == level,
        Ceiling::Peak { .. } => false,
        Ceiling::Bandwidth { level, cores: probed } => {
            size.level == level && (is_private(level) || (cores == 1) == (probed == 1))
        }
    }
}

/// Returns the updated file. It returns `None` if a ceiling had fallen and other work then took the
/// CPUs, because the new figures cannot be trusted.
pub fn refresh(
    host: &Host,
    old: &MachineFile,
    changes: &[Change],
    progress: &dyn Fn(&str, f64),
) -> Result<Option<MachineFile>, BenchError> {
    let (mut file, mut notes) = (old.clone(), Vec::new());
    let survey = Survey::new(host, progress, &mut notes);
    let any = |is_it: fn(Ceiling) -> bool| changes.iter().any(|change| is_it(change.ceiling));
    if any(|it| matches!(it, Ceiling::CacheSize(_))) {
        let observed = survey.cache_sizes(host, &mut notes)?;
        file.caches
            .iter_mut()
            .zip(observed)
            .for_each(|(cache, observed)| cache.measured_bytes = observed);
    }
    let observed: Vec<_> = file.caches.iter().map(|cache| cache.measured_bytes).collect();
    let corrected = survey.corrected(host, &observed, &mut notes);
    let sets = survey.working_sets(host, &corrected, &mut notes);

    if any(|it| it == Ceiling::Peak { cores: 1 }) {
        (file.clock_hertz, file.instructions) = survey.instructions(&corrected)?;
    }
    if any(|it| matches!(it, Ceiling::Peak { .. })) {
        file.peaks = survey.peaks(&corrected)?;
    }

    let is_stale = |set: &WorkingSet| changes.iter().any(|change| is_affected(change, old, set));
    let stale: Vec<_> = sets.iter().copied().filter(is_stale).collect();
    let is_kept = |level, cores| {
        !stale.iter().any(|set| (set.size.level, set.cores as u32) == (level, cores))
    };
    file.bandwidths.retain(|row| is_kept(row.level, row.cores));
    file.bandwidths.extend(survey.bandwidths(&corrected, &stale)?);
    file.bandwidths.sort_by_key(|row| (row.level, row.cores));
    file.latencies.retain(|row| is_kept(row.level, row.cores));
    file.latencies.extend(survey.latencies(&corrected, &stale)?);
    file.latencies.sort_by_key(|row| (row.level, row.cores));

    // The transfer costs of all levels are fitted together, in cycles, to the rates of one core.
    if file.clock_hertz != old.clock_hertz || stale.iter().any(|set| set.cores == 1) {
        let mut plain = PlainLoops::new(host, &sets);
        for levels in PLAIN_LOOP_ROUNDS {
            survey.time_plain_loops(&corrected, &mut plain, levels)?;
        }
        file.transfers = plain.transfers(&file);
    }
    file.notes = notes;
    file.notes.extend(survey.busy_note().or(busy_note(old).cloned()));
    Ok((!survey.is_busy() || changes.iter().all(Change::has_risen)).then_some(file))
}
