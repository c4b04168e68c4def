//! The estimates for the whole program and for its threads, in the terms of `eaves stat`.

use std::ops::Range;
use std::time::Duration;

use eaves_count::{Estimate, Estimates, RegionName};
use eaves_launch::Usage;
use eaves_profile::Counts;
use eaves_result::{Figure, Simulation};
use eaves_shared_counts::UnclassifiedKind;
use eaves_window::Pause;

use super::Estimator;
use super::segments::seconds_of;

/// The time by which pauses have lengthened something, and its error.
#[derive(Default, Clone, Copy)]
pub struct Excess {
    pub seconds: f64,
    pub error: f64,
    pub calls: f64,
}

/// The share of a pause that is not the program's own time, before its work in the pause is counted.
pub fn held_share(pause: &Pause) -> f64 {
    pause.window.map_or(1.0, |window| (window.held_seconds / pause.seconds()).min(1.0))
}

impl Estimator<'_> {
    /// The elapsed time for each second of work in user space.
    fn elapsed_per_working_second(&self) -> f64 {
        // A program that mostly sleeps does not sleep more for working in a window.
        (self.sampled_elapsed_seconds() / self.working_seconds.max(f64::MIN_POSITIVE))
            .min(MAX_ELAPSED_PER_CPU_SECOND)
    }

    /// The share of a thread's time outside pauses in which it worked.
    fn busy_share_of(&self, tid: u32) -> f64 {
        let samples = self.by_thread.get(&tid).map_or(0.0, |it| seconds_of(self.history, it));
        (samples / self.unpaused_seconds(self.life_of(tid))).min(1.0)
    }

    /// What taking and reading the samples has added to this much working time.
    fn cost_of_samples(&self, busy_seconds: f64) -> Excess {
        let seconds = (self.sampling_share + self.intrusion.share) * busy_seconds;
        Excess { seconds, error: self.intrusion.error * busy_seconds, calls: 0.0 }
    }

    fn life_of(&self, tid: u32) -> &Range<f64> {
        self.recording.thread_lives.get(&tid).unwrap_or(&self.recording.span)
    }

    pub(super) fn unpaused_seconds(&self, life: &Range<f64>) -> f64 {
        let paused = self.recording.pauses.iter().map(|pause| pause.seconds_within(life));
        life.end - life.start - paused.sum::<f64>()
    }

    /// `busy_seconds` is the working time in the life, outside pauses.
    fn excess_within(&self, life: &Range<f64>, busy_seconds: f64) -> Excess {
        let samples = self.cost_of_samples(busy_seconds);
        let held = |pause: &Pause| held_share(pause) * pause.seconds_within(life);
        let all_windows: f64 =
            self.recording.windows().map(|(_, window)| window.held_seconds).sum();
        let own_windows: f64 = self.recording.windows().map(|(pause, _)| held(pause)).sum();
        let share = if all_windows > 0.0 { own_windows / all_windows } else { 0.0 };
        let scale = share * self.elapsed_per_working_second();
        let paused: f64 = self.recording.pauses.iter().map(held).sum();
        Excess {
            seconds: paused + samples.seconds - scale * self.window_seconds,
            error: (scale * self.window_error_seconds).hypot(samples.error),
            calls: 0.0,
        }
    }

    pub(super) fn estimate(&self, counts: Counts, excess: Excess) -> Estimate {
        let (missing, simulation) =
            (self.recording.blocks.as_ref().err().copied(), self.simulation.clone());
        let (flops, accesses) = (counts.has_unknown_flops, counts.has_unknown_accesses);
        Estimate {
            excess_seconds: excess.seconds,
            error_seconds: excess.error,
            excess_calls: excess.calls,
            counter: Box::new(move |counter| match (&simulation, missing) {
                (Some(simulation), None) => crate::counts::of_counter(&counts, counter, simulation),
                (_, problem) => {
                    Figure::Unavailable(problem.unwrap_or(&eaves_window::refusal::TOO_SHORT))
                }
            }),
            is_unclassified: Box::new(move |kind| match kind {
                UnclassifiedKind::DoubleFlops | UnclassifiedKind::SingleFlops => flops,
                UnclassifiedKind::Accesses => accesses,
                UnclassifiedKind::Branches => false,
            }),
        }
    }
}

const MAX_ELAPSED_PER_CPU_SECOND: f64 = 1.5;

impl Estimates for Estimator<'_> {
    fn of_program(&self) -> Estimate {
        let mut counts = self.counts(&self.select(0..self.history.len()));
        counts.add(&self.seen_only_in_windows(|_| true));
        self.estimate(counts, self.excess_within(&self.recording.span, self.busy_seconds))
    }

    fn of_thread(&self, tid: u32) -> Estimate {
        let samples = self.by_thread.get(&tid).map_or(&[][..], Vec::as_slice);
        let mut selection = self.select(samples.iter().copied());
        if self.by_thread.len() > 1 {
            // Each thread is given the mean rate of all in the same code.
            selection.error = THREAD_ERROR.hypot(super::sampling_error(samples.len(), 1));
        }
        let mut counts = self.counts(&selection);
        if self.by_thread.len() == 1 && !samples.is_empty() {
            counts.add(&self.seen_only_in_windows(|_| true));
        }
        let life = self.life_of(tid);
        let busy_seconds = self.busy_share_of(tid) * self.unpaused_seconds(life);
        self.estimate(counts, self.excess_within(life, busy_seconds))
    }

    fn of_region(&self, region: &RegionName, tid: u32) -> Estimate {
        let (mut counts, mut excess) = (Counts::default(), Excess::default());
        let is_own = |it: &&eaves_count::PartState| {
            it.part.tid == tid && self.recording.region_names[it.part.region] == *region
        };
        for state in self.recording.parts.iter().filter(is_own) {
            let (own_counts, own) = self.of_part(state);
            let samples = self.cost_of_samples(
                self.busy_share_of(tid) * (state.completed_seconds - own.seconds).max(0.0),
            );
            counts.add(&own_counts);
            excess = Excess {
                seconds: excess.seconds + own.seconds + samples.seconds,
                error: excess.error + own.error.hypot(samples.error),
                calls: excess.calls + own.calls,
            };
        }
        counts.is_unobserved |= counts.errors.is_none();
        self.estimate(counts, excess)
    }

    fn usage(&self, measured: Usage) -> Usage {
        let mut usage = measured.without(self.recording.paused_usage);
        let samples = self.history.iter().zip(&self.sources);
        let in_windows =
            samples.map(|(sample, source)| sample.seconds * (self.factor(source.code) - 1.0));
        usage.user += Duration::try_from_secs_f64(in_windows.sum()).unwrap_or_default();
        usage.user = usage.user.mul_f64((1.0 - self.sampling_share).max(0.0));
        usage
    }

    fn simulation(&self) -> Option<Simulation> {
        self.simulation.clone()
    }
}

pub const THREAD_ERROR: f64 = 0.05;
