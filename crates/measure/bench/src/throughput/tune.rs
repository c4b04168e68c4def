//! Picks the fastest way to write the loop, by trying some on the point's own arrays and threads.

use eaves_kernel::{Build, Kernel, Variant};
use eaves_result::Level;

use super::{Crew, Effort, Group, Request};
use crate::estimate::quantile;
use crate::{BenchError, Host};

const TRIAL_SECONDS: f64 = 0.000_25;
/// A variant must be this much faster to replace the plain loop.
const LEAST_GAIN: f64 = 1.01;

/// Cache lines of each part in a trip, parts, and bytes of prefetch.
const FAR_VARIANTS: [(usize, usize, usize); 9] = [
    (1, 1, 0),
    (2, 2, 0),
    (2, 3, 0),
    (1, 4, 0),
    (2, 6, 0),
    (4, 1, 512),
    (4, 1, 2048),
    (2, 2, 1024),
    (2, 4, 256),
];

/// What is not given here is tried out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tuning {
    pub unroll: Option<usize>,
    pub split: Option<usize>,
    pub prefetch_bytes: Option<usize>,
    pub fused: Option<bool>,
    pub staggered: Option<bool>,
}

impl Tuning {
    pub fn plain(self, kernel: &Kernel) -> Variant {
        self.applied_to(kernel.plain_variant())
    }

    fn applied_to(self, variant: Variant) -> Variant {
        Variant {
            unroll: self.unroll.unwrap_or(variant.unroll),
            split: self.split.unwrap_or(variant.split),
            prefetch_bytes: self.prefetch_bytes.unwrap_or(variant.prefetch_bytes),
            fused: self.fused.unwrap_or(variant.fused),
            staggered: self.staggered.unwrap_or(variant.staggered),
        }
    }
}

impl Request {
    /// The plain variant comes first. In L1 only the loop's own cost counts. Further out, more misses
    /// are in flight with prefetches, or with more streams for the hardware's prefetchers.
    fn candidates(&self, level: Option<Level>) -> Vec<Variant> {
        let plain = self.kernel.plain_variant();
        let vector_bytes = self.target.lanes(self.kernel.precision) * self.kernel.precision.bytes();
        let line = if self.kernel.is_strided() {
            1
        } else {
            self.kernel.line_bytes.div_ceil(vector_bytes)
        };
        let unrolled = |unroll: usize| Variant { unroll: unroll.max(1), ..plain };
        let far = |(lines, split, prefetch_bytes)| Variant {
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
            _ => candidates.extend(FAR_VARIANTS.map(far)),
        }
        // Some cores pair loads and stores best when the arrays are in step.
        if level == Some(Level::Cache(1)) && self.kernel.stores() && self.kernel.arrays.len() > 1 {
            candidates.extend(
                [2, 4].map(|times| Variant { staggered: false, ..unrolled(plain.unroll * times) }),
            );
        }
        // On Zen 3, a loop of FMAs and stores is slower than one that multiplies and adds apart.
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

    /// Each group gets its own winner.
    pub(super) fn tune(
        &self,
        host: &Host,
        groups: &[Group],
        crew: &mut Crew,
    ) -> Result<Vec<Variant>, BenchError> {
        if let Effort::Passes(_) = self.effort {
            return Ok(groups.iter().map(|group| group.build.variant).collect());
        }
        let touched = |group: &Group| {
            self.kernel.cached_bytes(1).min(self.kernel.work().footprint_bytes)
                * group.cpus.len() as u64
        };
        // Once past the caches, a longer pass would teach nothing more.
        let trial = |group: &Group| {
            let enough = host.size_past_caches(group.cpus) / touched(group);
            Build {
                iterations: group.build.iterations.min(enough.max(1) as usize),
                ..group.build.clone()
            }
        };
        let plain = self.routines(groups.iter().map(trial))?;
        let passes = crew.calibrate(&plain, TRIAL_SECONDS);
        let mut winners = Vec::new();
        for (number, group) in groups.iter().enumerate() {
            let mut field = Vec::new();
            for variant in self.candidates(group.level) {
                match self.routines([Build { variant, ..trial(group) }].into_iter()) {
                    Ok(own) => field
                        .push((variant, [&plain[..number], &own, &plain[number + 1..]].concat())),
                    Err(BenchError::Build(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            let winner = race(field.len(), |entrant| {
                let time = crew.sample(&field[entrant].1, &passes)[number].seconds;
                (time, time * passes[number] as f64)
            });
            winners.push(field[winner].0);
        }
        Ok(winners)
    }
}

/// Entrants take turns, so that a change in the machine's load meets them all. The slower half
/// drops out after each heat. `time` gives an entrant's score and what the trial cost, in seconds.
fn race(entrants: usize, mut time: impl FnMut(usize) -> (f64, f64)) -> usize {
    const HEAT_SECONDS: f64 = 0.015;
    let mut field: Vec<(usize, Vec<f64>)> =
        (0..entrants).map(|entrant| (entrant, Vec::new())).collect();
    while field.len() > 1 {
        let (mut spent, mut rounds) = (0.0, 0);
        while spent < HEAT_SECONDS || rounds < 2 {
            for (entrant, scores) in &mut field {
                let (score, cost) = time(*entrant);
                scores.push(if *entrant == 0 { score / LEAST_GAIN } else { score });
                spent += cost;
            }
            rounds += 1;
        }
        // Disturbances only ever slow a trial down.
        let typical = |scores: &[f64]| quantile(scores.iter().copied(), 0.25);
        field.sort_by(|a, b| typical(&a.1).total_cmp(&typical(&b.1)));
        field.truncate(field.len() / 2);
    }
    field[0].0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_wins_though_one_of_its_trials_is_interrupted() {
        let mut delay = Some(50.0);
        let time = |entrant| {
            (if entrant == 5 { 0.9 + delay.take().unwrap_or(0.0) } else { 1.0 }, 0.000_25)
        };
        assert_eq!(race(9, time), 5);
    }

    #[test]
    fn a_gain_within_the_noise_keeps_the_plain_loop() {
        assert_eq!(race(4, |entrant| (if entrant == 2 { 0.995 } else { 1.0 }, 0.01)), 0);
    }
}
