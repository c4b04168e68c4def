//! From repeated samples to one figure, and when to stop taking them.

use std::fmt;
use std::time::Instant;

use crate::team::{Presence, Timing};

/// Of the median's 95% confidence interval, on each side.
const STABLE_WITHIN: f64 = 0.01;
const LEAST_SAMPLES: usize = 5;
/// From these shares on, a run counts as disturbed.
const MOST_SPREAD: f64 = 0.10;
const MOST_LOST: f64 = 0.05;
/// A shorter run is mostly its start, with cold caches and predictors.
const LEAST_SECONDS: f64 = 0.001;

/// Sampling goes on for the least time, and then until the estimate is stable or the most is spent.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Budget {
    pub least_seconds: f64,
    pub most_seconds: f64,
}

impl Budget {
    pub const USUAL: Self = Self { least_seconds: 0.06, most_seconds: 0.15 };
    /// For one of very many points.
    pub const BRIEF: Self = Self { least_seconds: 0.02, most_seconds: 0.05 };

    pub fn exactly(seconds: f64) -> Self {
        Self { least_seconds: seconds, most_seconds: seconds }
    }

    /// Long against reading the time and starting together, and short against the scheduler's tick.
    pub(crate) fn sample_seconds(self) -> f64 {
        (self.most_seconds / 5000.0).max(0.0005)
    }

    /// `take` gives a sample of each workgroup, and so does the result.
    pub(crate) fn sample(self, mut take: impl FnMut() -> Vec<Sample>) -> Vec<Vec<Sample>> {
        let start = Instant::now();
        let mut groups: Vec<Vec<Sample>> = take().into_iter().map(|sample| vec![sample]).collect();
        loop {
            let (spent, count) = (start.elapsed().as_secs_f64(), groups[0].len());
            let is_stable = || groups.iter().all(|samples| Estimate::of(samples).is_stable());
            if count >= LEAST_SAMPLES
                && (spent >= self.most_seconds || spent >= self.least_seconds && is_stable())
            {
                return groups;
            }
            groups.iter_mut().zip(take()).for_each(|(samples, sample)| samples.push(sample));
        }
    }

    /// Finds how many repeats make a sample, and then samples the time of one. That is the slowest
    /// thread's own time: one that starts late does not make the others' repeats longer.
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

/// How many repeats take about `seconds`. An interruption can make one short run look long.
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
    /// Of one repeat, from the first thread's start to the last one's end.
    pub seconds: f64,
    /// Of the worst-off thread.
    pub presence: Presence,
    pub clock_hertz: f64,
}

impl Sample {
    pub fn new(threads: &[Timing], repeats: u64) -> Self {
        let start = threads.iter().map(|thread| thread.start).min().unwrap_or_else(Instant::now);
        let end = threads.iter().map(|thread| thread.end).max().unwrap_or(start);
        let presences = threads.iter().map(|thread| thread.presence);
        Self {
            seconds: (end - start).as_secs_f64() / repeats as f64,
            presence: presences
                .max_by(|a, b| a.lost_seconds.total_cmp(&b.lost_seconds))
                .unwrap_or_default(),
            clock_hertz: threads.iter().map(|thread| thread.clock_hertz).sum::<f64>()
                / threads.len() as f64,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(tag = "kind", content = "share", rename_all = "lowercase")]
pub enum Disturbance {
    /// The share of the time that a thread was off its CPU.
    Preempted(f64),
    /// The spread.
    Unsteady(f64),
    /// A fixed number of passes was over too soon to be timed.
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
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Quality {
    pub samples: usize,
    /// The range of the middle half of the samples, over their median. One sample has none.
    pub spread: Option<f64>,
    pub disturbed: Vec<Disturbance>,
}

impl Quality {
    pub(crate) fn is_preempted(&self) -> bool {
        self.disturbed.iter().any(|kind| matches!(kind, Disturbance::Preempted(_)))
    }
}

/// Times of one repeat.
#[derive(Debug, Clone)]
pub(crate) struct Estimate {
    pub median: f64,
    pub best: f64,
    pub mean: f64,
    pub clock_hertz: f64,
    /// The best sample is likely to have had this clock.
    pub high_clock_hertz: f64,
    pub quality: Quality,
}

/// Between the two nearest values.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

impl Estimate {
    pub fn of(samples: &[Sample]) -> Self {
        let times = || samples.iter().map(|sample| sample.seconds);
        let [best, low, median, high] =
            [0.0, 0.25, 0.5, 0.75].map(|share| quantile(times(), share));
        let (total, spread) = (times().sum::<f64>(), (high - low) / median);
        let sum =
            |of: fn(Presence) -> f64| samples.iter().map(|sample| of(sample.presence)).sum::<f64>();
        let lost = sum(|each| each.lost_seconds) / sum(|each| each.seconds).max(total);
        let clock = |share| quantile(samples.iter().map(|sample| sample.clock_hertz), share);
        let disturbed = [
            (lost >= MOST_LOST).then_some(Disturbance::Preempted(lost)),
            (spread >= MOST_SPREAD).then_some(Disturbance::Unsteady(spread)),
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

    /// For a single sample, whose repeats nobody has calibrated.
    pub fn note_if_brief(&mut self, repeats: u64) {
        if self.median * (repeats as f64) < LEAST_SECONDS {
            self.quality.disturbed.push(Disturbance::Brief);
        }
    }

    /// By the interval that notches a box plot: 1.57 times the spread, over the root of the count.
    fn is_stable(&self) -> bool {
        let Quality { samples, spread, .. } = self.quality;
        spread.is_some_and(|spread| 1.57 * spread / (samples as f64).sqrt() <= STABLE_WITHIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(seconds: f64, lost_seconds: f64) -> Sample {
        Sample { seconds, presence: Presence { seconds, lost_seconds }, clock_hertz: 2e9 }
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
        let budget = Budget { least_seconds: 0.0, most_seconds: 1000.0 };
        assert_eq!(budget.sample(|| vec![sample(1.0, 0.0)])[0].len(), LEAST_SAMPLES);
        // A spread of 4% needs (1.57 × 4)² samples.
        let mut times = [0.98, 1.0, 1.02].into_iter().cycle();
        let count = budget.sample(|| vec![sample(times.next().unwrap(), 0.0)])[0].len();
        assert!((5..=40).contains(&count) && count > LEAST_SAMPLES, "{count}");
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
