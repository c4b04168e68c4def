//! Takes samples until their median is stable, and summarises them as one estimate.

use std::fmt;
use std::time::Instant;

use eaves_result::statistics::quantile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::team::{OffCpuTime, Timing};

/// An estimate is stable once the median's 95% confidence interval is within this fraction of it.
const STABLE_WITHIN: f64 = 0.01;
const MIN_SAMPLES: usize = 5;
/// A run counts as disturbed from this relative spread on.
const MAX_SPREAD: f64 = 0.10;
/// A run counts as disturbed once a thread is off its CPU for this fraction of the time.
const MAX_OFF_CPU: f64 = 0.05;
/// A shorter run is dominated by its start, with cold caches and branch predictors.
const MIN_SECONDS: f64 = 0.001;

/// The time for one measurement. Sampling lasts at least the minimum, and then continues until the
/// estimate is stable or the maximum is reached.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub min_seconds: f64,
    pub max_seconds: f64,
}

impl Budget {
    pub const DEFAULT: Self = Self { min_seconds: 0.06, max_seconds: 0.15 };
    /// A shorter budget for sweeps with very many measurements.
    pub const BRIEF: Self = Self { min_seconds: 0.02, max_seconds: 0.05 };

    pub fn exactly(seconds: f64) -> Self {
        Self { min_seconds: seconds, max_seconds: seconds }
    }

    /// The length of one sample. It is long compared with reading the clock and the start barrier, and
    /// short compared with the scheduler's tick.
    pub(crate) fn sample_seconds(self) -> f64 {
        (self.max_seconds / 5000.0).max(0.0005)
    }

    /// Calls `take`, which returns one sample per workgroup, repeatedly. Returns each workgroup's samples.
    pub(crate) fn sample(self, mut take: impl FnMut() -> Vec<Sample>) -> Vec<Vec<Sample>> {
        let start = Instant::now();
        let mut groups: Vec<Vec<Sample>> = take().into_iter().map(|sample| vec![sample]).collect();
        loop {
            let (spent, count) = (start.elapsed().as_secs_f64(), groups[0].len());
            let is_stable = || groups.iter().all(|samples| Estimate::of(samples).is_stable());
            if count >= MIN_SAMPLES
                && (spent >= self.max_seconds || spent >= self.min_seconds && is_stable())
            {
                return groups;
            }
            groups.iter_mut().zip(take()).for_each(|(samples, sample)| samples.push(sample));
        }
    }

    /// Calibrates the number of repeats in a sample, and then estimates the time of one repeat. It uses
    /// the slowest thread's own time, so a thread that starts late does not lengthen the result.
    pub(crate) fn per_repeat(self, mut time: impl FnMut(u64) -> Vec<Timing>) -> Estimate {
        let mut sample = |repeats| {
            let threads = time(repeats);
            let longest =
                threads.iter().map(|thread| thread.end - thread.start).max().unwrap_or_default();
            Sample {
                seconds: longest.as_secs_f64() / repeats as f64,
                ..Sample::new(&threads, repeats)
            }
        };
        let repeats =
            calibrate(self.sample_seconds(), |repeats| sample(repeats).seconds * repeats as f64);
        Estimate::of(&self.sample(|| vec![sample(repeats)])[0])
    }
}

/// Finds the number of repeats that takes about `seconds`. A run that seems long enough is timed
/// twice, because an interrupt can make a short run look long.
pub(crate) fn calibrate(seconds: f64, mut time: impl FnMut(u64) -> f64) -> u64 {
    let mut repeats = 1;
    loop {
        let first = time(repeats);
        let taken = if first < seconds / 4.0 { first } else { first.min(time(repeats)) };
        if taken >= seconds / 4.0 {
            return ((repeats as f64 * seconds / taken).round() as u64).max(1);
        }
        repeats *= if taken < seconds / 100.0 { 16 } else { 4 };
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample {
    /// The time of one repeat, from the first thread's start to the last thread's end.
    pub seconds: f64,
    /// The time off the CPU of the thread that lost the most.
    pub off_cpu: OffCpuTime,
    pub clock_hertz: f64,
}

impl Sample {
    pub fn new(threads: &[Timing], repeats: u64) -> Self {
        let start = threads.iter().map(|thread| thread.start).min().unwrap_or_else(Instant::now);
        let end = threads.iter().map(|thread| thread.end).max().unwrap_or(start);
        let off_cpu_times = threads.iter().map(|thread| thread.off_cpu);
        Self {
            seconds: (end - start).as_secs_f64() / repeats as f64,
            off_cpu: off_cpu_times
                .max_by(|a, b| a.lost_seconds.total_cmp(&b.lost_seconds))
                .unwrap_or_default(),
            clock_hertz: threads.iter().map(|thread| thread.clock_hertz).sum::<f64>()
                / threads.len() as f64,
        }
    }
}

/// A reason to doubt a measurement.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "share", rename_all = "lowercase")]
pub enum Disturbance {
    /// A thread was off its CPU. `share` is the fraction of the time.
    Preempted(f64),
    /// The samples vary widely. `share` is their spread.
    Unsteady(f64),
    /// A fixed number of passes ended too soon to be timed reliably.
    Brief,
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preempted(share) => write!(f, "preempted {:.0}%", 100.0 * share),
            Self::Unsteady(_) => f.write_str("unsteady"),
            Self::Brief => f.write_str("too brief"),
        }
    }
}

/// How far a figure can be trusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quality {
    /// The number of samples.
    pub samples: usize,
    /// The interquartile range of the samples, divided by their median. It is null for one sample.
    pub spread: Option<f64>,
    pub disturbed: Vec<Disturbance>,
}

impl Quality {
    pub(crate) fn is_preempted(&self) -> bool {
        self.disturbed.iter().any(|kind| matches!(kind, Disturbance::Preempted(_)))
    }
}

/// Statistics of the time for one repeat, in seconds.
#[derive(Debug, Clone)]
pub(crate) struct Estimate {
    pub median: f64,
    pub best: f64,
    pub mean: f64,
    pub clock_hertz: f64,
    /// The 95th percentile of the clock, which is probably the clock of the best sample.
    pub high_clock_hertz: f64,
    pub quality: Quality,
}

impl Estimate {
    pub fn of(samples: &[Sample]) -> Self {
        let times = || samples.iter().map(|sample| sample.seconds);
        let [best, low, median, high] =
            [0.0, 0.25, 0.5, 0.75].map(|share| quantile(times(), share));
        let (total, spread) = (times().sum::<f64>(), (high - low) / median);
        let sum = |of: fn(OffCpuTime) -> f64| {
            samples.iter().map(|sample| of(sample.off_cpu)).sum::<f64>()
        };
        let lost = sum(|each| each.lost_seconds) / sum(|each| each.seconds).max(total);
        let clock = |share| quantile(samples.iter().map(|sample| sample.clock_hertz), share);
        let disturbed = [
            (lost >= MAX_OFF_CPU).then_some(Disturbance::Preempted(lost)),
            (spread >= MAX_SPREAD).then_some(Disturbance::Unsteady(spread)),
        ];
        Self {
            median,
            best,
            mean: total / samples.len() as f64,
            clock_hertz: clock(0.5),
            high_clock_hertz: clock(0.95),
            quality: Quality {
                samples: samples.len(),
                spread: (samples.len() > 1).then_some(spread),
                disturbed: disturbed.into_iter().flatten().collect(),
            },
        }
    }

    /// Flags a single sample that was too short, which can happen if its repeats were not calibrated.
    pub fn flag_if_brief(&mut self, repeats: u64) {
        if self.median * (repeats as f64) < MIN_SECONDS {
            self.quality.disturbed.push(Disturbance::Brief);
        }
    }

    /// Uses the confidence interval of a notched box plot: 1.57 times the spread, divided by the square
    /// root of the number of samples.
    fn is_stable(&self) -> bool {
        let Quality { samples, spread, .. } = self.quality;
        spread.is_some_and(|spread| 1.57 * spread / (samples as f64).sqrt() <= STABLE_WITHIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(seconds: f64, lost_seconds: f64) -> Sample {
        Sample { seconds, off_cpu: OffCpuTime { seconds, lost_seconds }, clock_hertz: 2e9 }
    }

    #[test]
    fn one_interruption_moves_the_mean_and_is_flagged() {
        let samples = [(1.0, 0.0), (1.0, 0.0), (6.0, 5.0), (1.0, 0.0), (1.0, 0.0)]
            .map(|(time, lost)| sample(time, lost));
        let estimate = Estimate::of(&samples);
        assert_eq!((estimate.median, estimate.best, estimate.mean), (1.0, 1.0, 2.0));
        assert_eq!(estimate.quality.disturbed, [Disturbance::Preempted(0.5)]);
    }

    #[test]
    fn a_wide_spread_is_flagged_and_not_stable() {
        let estimate = Estimate::of(&[5.0, 1.0, 4.0, 2.0, 3.0].map(|time| sample(time, 0.0)));
        assert_eq!(estimate.quality.disturbed, [Disturbance::Unsteady(2.0 / 3.0)]);
        assert!(!estimate.is_stable());
    }

    #[test]
    fn sampling_goes_on_until_the_estimate_is_stable() {
        let budget = Budget { min_seconds: 0.0, max_seconds: 1000.0 };
        assert_eq!(budget.sample(|| vec![sample(1.0, 0.0)])[0].len(), MIN_SAMPLES);
        // A spread of 4% needs (1.57 × 4)² samples.
        let mut times = [0.98, 1.0, 1.02].into_iter().cycle();
        let count = budget.sample(|| vec![sample(times.next().unwrap(), 0.0)])[0].len();
        assert!((5..=40).contains(&count) && count > MIN_SAMPLES, "{count}");
    }

    #[test]
    fn calibration_survives_one_interruption() {
        let mut delay = Some(1.0);
        assert_eq!(
            calibrate(1e-3, |repeats| repeats as f64 * 1e-8 + delay.take().unwrap_or(0.0)),
            100_000
        );
    }
}
