//! Measures the parts of a machine file again whose ceilings have changed, and keeps the rest.

use eaves_machine::MachineFile;
use eaves_result::Level;

use super::drift::{Ceiling, Change};
use super::hierarchy::WorkingSet;
use super::roofs::{best_instructions, best_peaks};
use super::survey::{Extent, Survey, busy_note};
use super::transfers::{Levels, PlainLoops, transfers_overlap};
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

/// The core counts of a survey for which the file has no figures.
fn missing_counts(survey: &Survey, file: &MachineFile) -> Vec<usize> {
    let is_missing = |count: &usize| !file.peaks.iter().any(|peak| peak.cores as usize == *count);
    survey.counts.iter().copied().filter(is_missing).collect()
}

/// Whether a file of roofs was measured for other numbers of cores than this extent needs.
pub fn lacks_cores(host: &Host, file: &MachineFile, extent: Extent) -> bool {
    let survey = Survey::new(host, extent, &|_, _| (), &mut Vec::new());
    survey.is_for_roofs && !missing_counts(&survey, file).is_empty()
}

/// Returns the updated file, to which the roofs that it lacks are added. It returns `None` if a ceiling had fallen and other work then took the
/// CPUs, because the new figures cannot be trusted.
pub fn refresh(
    host: &Host,
    old: &MachineFile,
    extent: Extent,
    changes: &[Change],
    progress: &dyn Fn(&str, f64),
) -> Result<Option<MachineFile>, BenchError> {
    let (mut file, mut notes) = (old.clone(), Vec::new());
    let survey = Survey::new(host, extent, progress, &mut notes);
    let missing = if survey.is_for_roofs { missing_counts(&survey, old) } else { Vec::new() };
    let any = |is_it: fn(Ceiling) -> bool| changes.iter().any(|change| is_it(change.ceiling));
    if any(|it| matches!(it, Ceiling::CacheSize(_))) {
        let observed = survey.cache_sizes(host, &survey.latency_curve(host, &mut notes)?);
        file.caches
            .iter_mut()
            .zip(observed)
            .for_each(|(cache, observed)| cache.measured_bytes = observed);
    }
    let observed: Vec<_> = file.caches.iter().map(|cache| cache.measured_bytes).collect();
    let corrected = survey.corrected(host, &observed, &mut notes);
    let sets = survey.working_sets(host, &corrected, &mut notes);

    let is_core_stale = any(|it| it == Ceiling::Peak { cores: 1 });
    if is_core_stale {
        (file.clock_hertz, file.instructions) = survey.instructions(&corrected)?;
    }
    if is_core_stale || file.pipeline.is_none() {
        file.pipeline = survey.pipeline()?;
    }
    if any(|it| matches!(it, Ceiling::Peak { .. })) || !missing.is_empty() {
        let mut peaks = survey.peaks(&corrected)?;
        if survey.is_for_roofs {
            peaks = best_peaks(peaks, survey.peaks(&corrected)?);
            let is_kept = |cores| !survey.counts.contains(&(cores as usize));
            peaks.extend(old.peaks.iter().filter(|peak| is_kept(peak.cores)).cloned());
        }
        file.peaks = peaks;
    }
    if is_core_stale && survey.is_for_roofs {
        file.instructions =
            best_instructions(file.instructions, survey.instructions(&corrected)?.1);
    }

    let is_stale = |set: &WorkingSet| {
        missing.contains(&set.cores) || changes.iter().any(|change| is_affected(change, old, set))
    };
    let stale: Vec<_> = sets.iter().copied().filter(is_stale).collect();
    let is_kept = |level, cores| {
        !stale.iter().any(|set| (set.size.level, set.cores as u32) == (level, cores))
    };
    file.bandwidths.retain(|row| is_kept(row.level, row.cores));
    file.bandwidths.extend(match extent {
        Extent::Everything => survey.bandwidths(&corrected, &stale)?,
        Extent::Roofs { .. } => survey.roof_bandwidths(&corrected, &stale)?,
    });
    file.bandwidths.sort_by_key(|row| (row.level, row.cores));

    if !survey.is_for_roofs {
        file.latencies.retain(|row| is_kept(row.level, row.cores));
        file.latencies.extend(survey.latencies(&corrected, &stale)?);
        file.latencies.sort_by_key(|row| (row.level, row.cores));
    }
    // The transfer costs of all levels are fitted together, in cycles, to the rates of one core.
    let is_fit_stale =
        file.clock_hertz != old.clock_hertz || stale.iter().any(|set| set.cores == 1);
    if is_fit_stale && !survey.is_for_roofs {
        let mut plain = PlainLoops::new(host, &sets);
        for levels in PLAIN_LOOP_ROUNDS {
            survey.time_plain_loops(&corrected, &mut plain, levels)?;
        }
        file.transfers = plain.transfers(&file);
    }
    if survey.is_for_roofs {
        file.transfers = file.fitted_transfers(transfers_overlap());
        file.transfers
            .iter_mut()
            .zip(&old.transfers)
            .for_each(|(new, old)| new.exposed = old.exposed);
    }
    file.notes = notes;
    file.notes.extend(survey.busy_note().or(busy_note(old).cloned()));
    Ok((!survey.is_busy() || changes.iter().all(Change::has_risen)).then_some(file))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tests::two_sockets;

    #[test]
    fn roofs_lack_cores_until_a_peak_was_measured_on_enough_of_them() {
        let peak = |cores| {
            format!(
                r#"{{ isa = "avx2", precision = "double", mix = "fma", cores = {cores}, rate = "1 GFLOP/s" }}"#
            )
        };
        let text = format!(
            "name = 'A'\nclock = '1 GHz'\npeaks = [{}]\n\
             topology = {{ sockets = 2, numa_nodes = 2, cores = 8, threads_per_core = 2 }}",
            [1, 4, 8].map(peak).join(", ")
        );
        let file = MachineFile::parse("a test", &text).unwrap();
        let lacks = |cores| lacks_cores(&two_sockets(), &file, Extent::Roofs { cores });
        assert_eq!([1, 2, 3, 4, 5, u32::MAX].map(lacks), [false, true, false, false, false, false]);
        assert!(!lacks_cores(&two_sockets(), &file, Extent::Everything));
    }
}
