//! Measures only what a report needs of a machine, in a few seconds.
//!
//! Another tenant can slow a core for about a second, which is longer than a stage takes here. So the
//! cores and the caches are measured twice, with a slow stage in between, and the best figures count.

use eaves_machine::{Bandwidth, Instruction, Kernel, Latency, MachineFile, Peak};
use eaves_result::Level;

use super::arithmetic::keep_higher;
use super::hierarchy::{StreamKernel, WorkingSet};
use super::steps::LatencyAtSize;
use super::survey::{Extent, Survey};
use super::transfers::{Levels, PlainLoops, transfers_overlap};
use crate::{BenchError, Host};

pub(super) fn measure(host: &Host, cores: u32) -> Result<MachineFile, BenchError> {
    let mut notes = Vec::new();
    let survey = Survey::new(host, Extent::Roofs { cores }, &|_, _| (), &mut notes);
    let (clock_hertz, first_instructions) = survey.instructions(host)?;
    let first_peaks = survey.peaks(host)?;

    let curve = survey.latency_curve(host, &mut notes)?;
    let observed = survey.cache_sizes(host, &curve);
    let corrected = survey.corrected(host, &observed, &mut notes);
    let sets = survey.working_sets(host, &corrected, &mut notes);
    let bandwidths = survey.roof_bandwidths(&corrected, &sets)?;
    let latency = |set: &WorkingSet| {
        let &LatencyAtSize { bytes, seconds } =
            curve.iter().rfind(|it| it.bytes <= set.size.bytes)?;
        Some(Latency { level: set.size.level, cores: 1, bytes: Some(bytes), seconds })
    };
    let latencies = sets.iter().filter(|set| set.cores == 1).filter_map(latency).collect();
    let mut plain =
        PlainLoops::for_exposure(host, &sets, host.size_beyond_caches(&survey.cores[..1]));
    for levels in [Levels::Caches, Levels::Memory] {
        survey.time_plain_loops(&corrected, &mut plain, levels)?;
    }
    let pipeline = survey.pipeline()?;

    let instructions = best_instructions(first_instructions, survey.instructions(host)?.1);
    let peaks = best_peaks(first_peaks, survey.peaks(host)?);
    notes.extend(survey.busy_note());
    let (caches, blank) = (survey.caches(host, &observed), survey.blank_file(host, clock_hertz));
    let file = MachineFile {
        notes,
        caches,
        peaks,
        instructions,
        bandwidths,
        latencies,
        pipeline,
        ..blank
    };
    let mut transfers = file.fitted_transfers(transfers_overlap());
    plain.add_exposure(&mut transfers, clock_hertz);
    Ok(MachineFile { transfers, ..file })
}

impl Survey<'_> {
    /// Measures all sets, and then repeats the kernels that set a cache's roofs.
    pub(super) fn roof_bandwidths(
        &self,
        host: &Host,
        sets: &[WorkingSet],
    ) -> Result<Vec<Bandwidth>, BenchError> {
        let mut rows = self.bandwidths(host, sets)?;
        for &set in sets.iter().filter(|set| set.size.level != Level::Memory) {
            let is_of_set =
                |row: &Bandwidth| (row.level, row.cores as usize) == (set.size.level, set.cores);
            let most = rows
                .iter()
                .filter(|row| is_of_set(row))
                .map(Bandwidth::traffic)
                .fold(0.0, f64::max);
            for row in rows.iter_mut().filter(|row| is_of_set(row)) {
                if (row.kernel == Kernel::Load || row.traffic() == most)
                    && let Some(kernel) = StreamKernel::of(row)
                    && let again = self.bandwidth(host, set, kernel)?
                    && again.bytes_per_second > row.bytes_per_second
                {
                    *row = again;
                }
            }
        }
        Ok(rows)
    }
}

/// Joins two measurements of the same rows.
pub(super) fn best_peaks(mut first: Vec<Peak>, second: Vec<Peak>) -> Vec<Peak> {
    first.iter_mut().zip(second).for_each(|(known, new)| keep_higher(known, new));
    first
}

/// Joins two measurements of the same rows.
pub(super) fn best_instructions(
    first: Vec<Instruction>,
    second: Vec<Instruction>,
) -> Vec<Instruction> {
    let best = |(a, b): (Instruction, Instruction)| Instruction {
        per_cycle: a.per_cycle.max(b.per_cycle),
        latency_cycles: a.latency_cycles.into_iter().chain(b.latency_cycles).reduce(f64::min),
        ..a
    };
    first.into_iter().zip(second).map(best).collect()
}
