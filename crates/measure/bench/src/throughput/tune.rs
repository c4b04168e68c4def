//! Selects the fastest variant of a loop by timing candidates on the measurement's own arrays and threads.

use eaves_kernel::{BuildOptions, Variant};
use eaves_result::Level;
use eaves_result::statistics::quantile;

use super::request::{Effort, PlannedGroup, Request};
use super::timer::GroupTimer;
use crate::{BenchError, Host};

const TRIAL_SECONDS: f64 = 0.000_25;
/// A variant must be this much faster to replace the plain loop.
const MIN_GAIN: f64 = 1.01;

/// The least that one stage of the selection takes.
#[derive(Clone, Copy)]
struct Stage {
    seconds: f64,
    rounds: usize,
}

const STAGE: Stage = Stage { seconds: 0.015, rounds: 2 };
const BRIEF_STAGE: Stage = Stage { seconds: 0.002, rounds: 1 };

/// A variant of the loop for data beyond L1.
struct StreamingVariant {
    /// The cache lines of each part that one trip of the loop covers.
    lines: usize,
    split: usize,
    prefetch_bytes: usize,
}

const VARIANTS_BEYOND_L1: [StreamingVariant; 9] = [
    StreamingVariant { lines: 1, split: 1, prefetch_bytes: 0 },
    StreamingVariant { lines: 2, split: 2, prefetch_bytes: 0 },
    StreamingVariant { lines: 2, split: 3, prefetch_bytes: 0 },
    StreamingVariant { lines: 1, split: 4, prefetch_bytes: 0 },
    StreamingVariant { lines: 2, split: 6, prefetch_bytes: 0 },
    StreamingVariant { lines: 4, split: 1, prefetch_bytes: 512 },
    StreamingVariant { lines: 4, split: 1, prefetch_bytes: 2048 },
    StreamingVariant { lines: 2, split: 2, prefetch_bytes: 1024 },
    StreamingVariant { lines: 2, split: 4, prefetch_bytes: 256 },
];

impl Request {
    /// Lists the variants to try, with the plain one first. In L1 only the loop overhead matters. Beyond
    /// L1, software prefetches or more streams for the hardware prefetchers keep more misses in flight.
    fn candidates(&self, level: Option<Level>) -> Vec<Variant> {
        let plain = self.kernel.default_variant();
        let vector_bytes = self.target.lanes(self.kernel.precision) * self.kernel.precision.bytes();
        let line = if self.kernel.is_strided() {
            1
        } else {
            self.kernel.line_bytes.div_ceil(vector_bytes)
        };
        let unrolled = |unroll: usize| Variant { unroll: unroll.max(1), ..plain };
        let far = |StreamingVariant { lines, split, prefetch_bytes }| Variant {
            unroll: lines * line,
            split,
            prefetch_bytes,
            ..plain
        };
        let mut candidates = vec![plain, unrolled(plain.unroll / 2)];
        match level {
            Some(Level::Cache(1)) => candidates.extend(
                [plain.unroll / 4, plain.unroll * 3 / 2, plain.unroll * 2, plain.unroll * 4]
                    .map(unrolled),
            ),
            _ => candidates.extend(VARIANTS_BEYOND_L1.map(far)),
        }
        // Some cores pair loads and stores best when all arrays have the same offset in a page.
        if level == Some(Level::Cache(1)) && self.kernel.stores() && self.kernel.arrays.len() > 1 {
            candidates.extend(
                [2, 4].map(|times| Variant { staggered: false, ..unrolled(plain.unroll * times) }),
            );
        }
        // On Zen 3, a loop of FMAs and stores is slower than one with separate multiplies and adds.
        if level == Some(Level::Cache(1))
            && self.kernel.stores()
            && self.kernel.multiplies()
            && self.target.isa.has_fma()
        {
            candidates.extend(
                [1, 2, 4].map(|times| Variant { fused: false, ..unrolled(plain.unroll * times) }),
            );
        }
        let mut distinct = Vec::new();
        for variant in candidates.into_iter().map(|variant| self.tuning.applied_to(variant)) {
            distinct.extend((!distinct.contains(&variant)).then_some(variant));
        }
        distinct
    }

    /// Returns the fastest variant for each workgroup.
    pub(super) fn tune(
        &self,
        host: &Host,
        groups: &[PlannedGroup],
        timer: &mut GroupTimer,
    ) -> Result<Vec<Variant>, BenchError> {
        if let Effort::Passes(_) = self.effort {
            return Ok(groups.iter().map(|group| group.build.variant).collect());
        }
        let touched = |group: &PlannedGroup| {
            self.kernel.cached_bytes(1).min(self.kernel.work().footprint_bytes)
                * group.cpus.len() as u64
        };
        // Once the working set exceeds the caches, a longer pass would not change the ranking.
        let trial = |group: &PlannedGroup| {
            let enough = host.size_beyond_caches(group.cpus) / touched(group);
            BuildOptions {
                iterations: group.build.iterations.min(enough.max(1) as usize),
                ..group.build.clone()
            }
        };
        let plain = self.routines(groups.iter().map(trial))?;
        let passes = timer.calibrate(&plain, TRIAL_SECONDS);
        let stage = if self.tunes_briefly { BRIEF_STAGE } else { STAGE };
        let mut winners = Vec::new();
        for (number, group) in groups.iter().enumerate() {
            let mut buildable = Vec::new();
            for variant in self.candidates(group.level) {
                match self.routines([BuildOptions { variant, ..trial(group) }].into_iter()) {
                    Ok(own) => buildable
                        .push((variant, [&plain[..number], &own, &plain[number + 1..]].concat())),
                    Err(BenchError::BuildOptions(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            let winner = select_fastest(buildable.len(), stage, |candidate| {
                let (_, routines) = &buildable[candidate];
                let score = timer.sample(routines, &passes)[number].seconds;
                Trial { score, seconds: score * passes[number] as f64 }
            });
            let (variant, _) = buildable[winner];
            winners.push(variant);
        }
        Ok(winners)
    }
}

/// One timing of one candidate.
struct Trial {
    /// The time of one pass.
    score: f64,
    /// The time that the trial took.
    seconds: f64,
}

struct Candidate {
    index: usize,
    scores: Vec<f64>,
}

/// Returns the index of the fastest candidate, by successive halving: the slower half is dropped after
/// each stage. Candidates take turns, so that a change in the machine's load affects them all.
fn select_fastest(candidates: usize, stage: Stage, mut time: impl FnMut(usize) -> Trial) -> usize {
    let mut remaining: Vec<Candidate> =
        (0..candidates).map(|index| Candidate { index, scores: Vec::new() }).collect();
    while remaining.len() > 1 {
        let (mut spent, mut rounds) = (0.0, 0);
        while spent < stage.seconds || rounds < stage.rounds {
            for Candidate { index, scores } in &mut remaining {
                let Trial { score, seconds } = time(*index);
                scores.push(if *index == 0 { score / MIN_GAIN } else { score });
                spent += seconds;
            }
            rounds += 1;
        }
        // Disturbances can only slow a trial down, so the lower quartile is the typical time.
        let typical = |scores: &[f64]| quantile(scores.iter().copied(), 0.25);
        remaining.sort_by(|a, b| typical(&a.scores).total_cmp(&typical(&b.scores)));
        remaining.truncate(remaining.len() / 2);
    }
    remaining[0].index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_wins_though_one_of_its_trials_is_interrupted() {
        let mut delay = Some(50.0);
        let time = |candidate| {
            let score = if candidate == 5 { 0.9 + delay.take().unwrap_or(0.0) } else { 1.0 };
            Trial { score, seconds: 0.000_25 }
        };
        assert_eq!(select_fastest(9, STAGE, time), 5);
    }

    #[test]
    fn a_gain_within_the_noise_keeps_the_plain_loop() {
        let time =
            |candidate| Trial { score: if candidate == 2 { 0.995 } else { 1.0 }, seconds: 0.01 };
        assert_eq!(select_fastest(4, STAGE, time), 0);
    }
}
