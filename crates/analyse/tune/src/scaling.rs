//! The scaling study: which thread counts it runs, and the measured and predicted speed-up at each.

use eaves_result::statistics::Interval;
use eaves_topo::Machine;

use crate::document::ScalingPoint;
use crate::placements;
use crate::setting::{Kind, Setting};
use crate::trial::Trial;

/// Up to this many cores, every count is run.
const ALL_UP_TO: usize = 8;

/// Counts that fill the cores in order, and at last all their siblings.
pub fn thread_counts(machine: &Machine) -> Vec<Setting> {
    let (cores, cpus) = (placements::cores(machine).len(), placements::compact(machine));
    let doubling = (0..=cores.ilog2()).map(|power| 1 << power).chain([3 * cores / 4]);
    let mut counts: Vec<usize> =
        if cores <= ALL_UP_TO { (1..cores).collect() } else { doubling.collect() };
    counts.extend([cores, cpus.len()]);
    counts.sort_unstable();
    counts.dedup();
    counts.into_iter().map(|it| placements::pinned(Kind::Threads, &cpus[..it], "pinned")).collect()
}

/// Amdahl's law, in which each loop also stops at the memory bandwidth, as in the ECM model.
pub struct ScalingModel<'a> {
    /// The time on one thread, and the part of it that no other thread can share.
    pub seconds: f64,
    pub serial_seconds: f64,
    /// The loops whose traffic is known, each with its time on one thread and its bytes to and from memory.
    pub loops: Vec<(f64, f64)>,
    pub cores: usize,
    /// The memory bandwidth of some cores, in bytes per second.
    pub bandwidth: &'a dyn Fn(usize) -> Option<f64>,
}

impl ScalingModel<'_> {
    pub fn speedup(&self, threads: usize) -> f64 {
        let (cores, serial) = (threads.min(self.cores), self.serial_seconds.min(self.seconds));
        let waiting = |&(seconds, bytes): &(f64, f64)| {
            let saturated = (self.bandwidth)(cores).map_or(0.0, |it| bytes / it).min(seconds);
            (saturated - seconds / cores as f64).max(0.0)
        };
        let parallel = self.seconds / cores as f64 + self.loops.iter().map(waiting).sum::<f64>();
        self.seconds / (serial + (1.0 - serial / self.seconds) * parallel)
    }
}

/// `trials` are those of [`thread_counts`], whose runs of one round are compared with each other.
pub fn scaling_points(
    settings: &[Setting],
    trials: &[Trial],
    model: Option<&ScalingModel<'_>>,
) -> Vec<ScalingPoint> {
    let point = |(setting, trial): (&Setting, &Trial)| {
        let (threads, one) = (setting.threads?, trials.first()?);
        let ratios =
            Vec::from_iter(one.runs.iter().zip(&trial.runs).map(|(one, own)| one.cost / own.cost));
        let speedup = Trial { ratios: ratios.clone(), ..trial.clone() }.speedup()?;
        Some(ScalingPoint {
            threads,
            seconds: trial.mean(|it| it.seconds)?,
            speedup,
            interval: Interval::of(ratios).map(|it| [it.low, it.high]),
            efficiency: speedup / threads as f64,
            predicted_speedup: model.map(|it| it.speedup(threads)),
        })
    };
    settings.iter().zip(trials).filter_map(point).collect()
}
