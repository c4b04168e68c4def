//! Measures again the parts of a machine file that have moved, and keeps the rest.

use eaves_machine::MachineFile;
use eaves_result::Level;

use super::drift::{Ceiling, Moved};
use super::hierarchy::WorkingSet;
use super::transfers::PlainLoops;
use super::{Survey, busy_note};
use crate::{BenchError, Host};

/// Of the caches' plain loops.
const VISITS: usize = 3;

/// Whether the rows of this working set are among what has moved.
fn has_moved(moved: &Moved, old: &MachineFile, &(cores, size): &WorkingSet) -> bool {
    let is_private =
        |level| old.caches.iter().any(|it| Level::Cache(it.level) == level && it.cores == 1);
    match moved.ceiling {
        Ceiling::CacheSize(level) => size.level == level,
        Ceiling::Peak { .. } => false,
        Ceiling::Bandwidth { level, cores: probed } => {
            size.level == level && (is_private(level) || (cores == 1) == (probed == 1))
        }
    }
}

/// Gives `None` if something had fallen, and other work then took the CPUs.
pub fn refresh(
    host: &Host,
    old: &MachineFile,
    moved: &[Moved],
    progress: &dyn Fn(&str, f64),
) -> Result<Option<MachineFile>, BenchError> {
    let (mut file, mut notes) = (old.clone(), Vec::new());
    let survey = Survey::new(host, progress, &mut notes);
    let any = |is_it: fn(Ceiling) -> bool| moved.iter().any(|moved| is_it(moved.ceiling));
    if any(|it| matches!(it, Ceiling::CacheSize(_))) {
        let seen = survey.cache_sizes(host, &mut notes)?;
        file.caches.iter_mut().zip(seen).for_each(|(cache, seen)| cache.measured_bytes = seen);
    }
    let seen: Vec<_> = file.caches.iter().map(|cache| cache.measured_bytes).collect();
    let corrected = survey.corrected(host, &seen, &mut notes);
    let sets = survey.working_sets(host, &corrected, &mut notes);

    if any(|it| it == Ceiling::Peak { cores: 1 }) {
        (file.clock_hertz, file.instructions) = survey.instructions(&corrected)?;
    }
    if any(|it| matches!(it, Ceiling::Peak { .. })) {
        file.peaks = survey.peaks(&corrected)?;
    }

    let is_stale = |set: &WorkingSet| moved.iter().any(|moved| has_moved(moved, old, set));
    let stale: Vec<_> = sets.iter().copied().filter(is_stale).collect();
    let is_kept = |level, cores| {
        !stale.iter().any(|(count, size)| (size.level, *count as u32) == (level, cores))
    };
    file.bandwidths.retain(|row| is_kept(row.level, row.cores));
    file.bandwidths.extend(survey.bandwidths(&corrected, &stale)?);
    file.bandwidths.sort_by_key(|row| (row.level, row.cores));
    file.latencies.retain(|row| is_kept(row.level, row.cores));
    file.latencies.extend(survey.latencies(&corrected, &stale)?);
    file.latencies.sort_by_key(|row| (row.level, row.cores));

    // The transfers of all levels are fitted together, to one core, in cycles.
    if file.clock_hertz != old.clock_hertz || stale.iter().any(|&(cores, _)| cores == 1) {
        let mut plain = PlainLoops::new(host, &sets);
        (0..=VISITS).try_for_each(|visit| survey.visit(&corrected, &mut plain, visit == 1))?;
        file.transfers = plain.transfers(&file);
    }
    file.notes = notes;
    file.notes.extend(survey.busy_note().or(busy_note(old).cloned()));
    Ok((!survey.is_busy() || moved.iter().all(Moved::has_risen)).then_some(file))
}
