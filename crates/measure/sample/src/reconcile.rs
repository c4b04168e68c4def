//! Scales the samples so that they add up to the CPU time that the kernel reports.
//!
//! Samples miss the end of each thread, threads that end before their first sample, and the time
//! during which the kernel throttles or drops them. Each such gap has a known place and a maximum
//! size. The CPU time that the samples lack is divided among the gaps, and goes nowhere else.

use std::collections::HashMap;

use eaves_profile::{SampledThread, SamplingMethod};

use crate::collector::{Collector, SampleSum, Thread};
use crate::context::Context;
use crate::samples::Samples;

/// A thread with less CPU time than this is brief.
pub(crate) const BRIEF_SECONDS: f64 = 0.005;
/// Threads without samples are assumed to do what the representative threads did, unless they have
/// this many times the representatives' CPU time.
const MAX_UNSAMPLED_RATIO: f64 = 50.0;
/// The assumption also fails if threads too short for any sample have over this share of the time.
const MAX_TOO_SHORT_SHARE: f64 = 0.2;

/// The usual length of the kernel's tick.
const TICK_SECONDS: f64 = 0.004;

/// An upper bound on the user CPU time of the threads that had no sample.
#[derive(Default, Clone, Copy)]
pub(crate) struct UnsampledThreads {
    pub seconds: f64,
    /// The part that belongs to threads too short for any sample.
    pub too_short_seconds: f64,
}

/// What a sampler collected, before it is reconciled with the kernel's CPU time.
pub struct RawSamples {
    pub(crate) method: SamplingMethod,
    pub(crate) collector: Collector,
    /// This is `None` if the sampler does not learn of every thread.
    pub(crate) unsampled: Option<UnsampledThreads>,
    pub(crate) biased_seconds: f64,
    /// An upper bound on the CPU time whose samples were dropped.
    pub(crate) lost_seconds: f64,
    /// The user and kernel CPU time of all threads, as far as the sampler saw it.
    pub(crate) on_cpu_seconds: f64,
    pub(crate) sampling_share: f64,
    pub(crate) preempted_seconds: f64,
    pub context: Context,
}

/// How the CPU time that the samples lack is divided among the gaps.
struct GapFill {
    /// The filled fraction of the throttled time that was probably spent in user space.
    likely_fraction: f64,
    /// The filled fraction of every other gap.
    fraction: f64,
    /// The time that goes to dropped samples.
    lost_seconds: f64,
    /// The time that goes to threads without samples.
    unsampled: UnsampledThreads,
}

/// The result of attributing the time of threads without samples.
struct ThreadScaling {
    /// The factor for each thread's samples, by thread id.
    factors: HashMap<u32, f64>,
    unattributed_seconds: f64,
}

impl GapFill {
    fn throttled_seconds(&self, sum: &SampleSum) -> f64 {
        self.likely_fraction * sum.throttled_user_seconds
            + self.fraction * (sum.throttled_seconds - sum.throttled_user_seconds)
    }
}

fn scaled_seconds(thread: &Thread) -> f64 {
    thread.seconds() * thread.scale.unwrap_or(1.0)
}

impl RawSamples {
    /// An upper bound on the CPU time spent in code that no file backs.
    pub fn max_generated_seconds(&self) -> f64 {
        let sums = self.collector.sums.iter();
        let generated = sums.filter(|((location, _), _)| location.is_generated());
        generated.map(|(_, sum)| sum.time.cpu_seconds).sum::<f64>() + self.gap_seconds()
    }

    /// Scales the samples to the program's CPU times, as `getrusage` reports them.
    pub fn reconcile(mut self, user_seconds: f64, kernel_seconds: f64) -> Samples {
        // The kernel divides its time by samples too, one in each tick.
        let noise = 2.0 * (TICK_SECONDS * (kernel_seconds + TICK_SECONDS)).sqrt();
        self.context.states.limit_kernel_time(kernel_seconds + noise);
        // The kernel's times lack the processes that nobody waited for.
        let fill = self.fill_gaps(user_seconds.max(self.on_cpu_seconds - kernel_seconds));
        let scaling = self.attribute_unsampled(&fill);
        self.into_samples(&fill, &scaling)
    }

    fn gap_seconds(&self) -> f64 {
        let Collector { sums, threads, .. } = &self.collector;
        sums.values().map(|sum| sum.throttled_seconds).sum::<f64>()
            + threads.values().map(|thread| thread.tail_seconds).sum::<f64>()
            + self.unsampled.unwrap_or_default().seconds
            + self.lost_seconds
    }

    fn sampled_seconds(&self) -> f64 {
        self.collector.threads.values().map(scaled_seconds).sum()
    }

    /// Fills the gaps that probably lie in user space first, and then the others evenly.
    fn fill_gaps(&self, user_seconds: f64) -> GapFill {
        let (gaps, missing) =
            (self.gap_seconds(), (user_seconds - self.sampled_seconds()).max(0.0));
        let likely: f64 = self.collector.sums.values().map(|sum| sum.throttled_user_seconds).sum();
        let fraction_of = |time: f64, room: f64| if time < room { time / room } else { 1.0 };
        let fraction = fraction_of((missing - likely).max(0.0), gaps - likely);
        let left_over = (missing - gaps).max(0.0);
        let unsampled = match self.unsampled {
            Some(bound) => UnsampledThreads {
                seconds: fraction * bound.seconds,
                too_short_seconds: fraction * bound.too_short_seconds,
            },
            None => UnsampledThreads { seconds: left_over, too_short_seconds: left_over },
        };
        GapFill {
            likely_fraction: fraction_of(missing, likely),
            fraction,
            lost_seconds: fraction * self.lost_seconds,
            unsampled,
        }
    }

    /// Gives the time of threads without samples to the representative threads, if there are enough.
    fn attribute_unsampled(&self, fill: &GapFill) -> ThreadScaling {
        let (threads, sampled) = (&self.collector.threads, self.sampled_seconds());
        let with_tail =
            |thread: &Thread| scaled_seconds(thread) + fill.fraction * thread.tail_seconds;
        let representatives = threads.values().filter(|thread| thread.is_representative);
        let representative: f64 = representatives.map(with_tail).sum();
        let UnsampledThreads { seconds: unsampled, too_short_seconds } = fill.unsampled;
        let is_attributed = unsampled < MAX_UNSAMPLED_RATIO * representative
            && too_short_seconds <= MAX_TOO_SHORT_SHARE * (representative + unsampled);
        let factor = |thread: &Thread| {
            let represents = is_attributed && thread.is_representative;
            let represented = if represents { unsampled / representative } else { 0.0 };
            let lost = scaled_seconds(thread) * fill.lost_seconds / sampled;
            (with_tail(thread) * (1.0 + represented) + lost) / thread.seconds()
        };
        ThreadScaling {
            factors: threads.iter().map(|(&tid, thread)| (tid, factor(thread))).collect(),
            unattributed_seconds: if is_attributed { 0.0 } else { unsampled },
        }
    }

    fn into_samples(self, fill: &GapFill, scaling: &ThreadScaling) -> Samples {
        let Collector { files, mut history, in_pauses, sums, threads } = self.collector;
        // A sample by ptrace also stands for the time in which its thread waited for a CPU.
        for sample in &mut history.samples {
            sample.seconds *= threads.get(&sample.tid).and_then(|it| it.scale).unwrap_or(1.0);
        }
        let mut samples = Samples {
            method: self.method,
            files: files.paths,
            history: history.samples,
            in_pauses: (self.method == SamplingMethod::Timer).then_some(in_pauses.samples),
            unattributed_seconds: scaling.unattributed_seconds,
            biased_seconds: self.biased_seconds,
            lost_seconds: fill.lost_seconds,
            sampling_share: self.sampling_share,
            preempted_seconds: self.preempted_seconds,
            context: self.context,
            ..Samples::default()
        };
        for ((location, tid), mut sum) in sums {
            let factor =
                scaling.factors[&tid] + fill.throttled_seconds(&sum) / sum.time.cpu_seconds;
            sum.time.cpu_seconds *= factor;
            sum.time.wall_seconds *= factor;
            samples.busy_seconds += sum.busy_seconds * factor;
            samples.times.insert((location, tid), sum.time);
        }
        for (tid, thread) in threads {
            let (pid, is_brief) = (thread.pid, scaled_seconds(&thread) < BRIEF_SECONDS);
            let by_cpu = thread.seconds_by_cpu.into_iter();
            let seconds_by_cpu =
                by_cpu.map(|(cpu, seconds)| (cpu, seconds * scaling.factors[&tid])).collect();
            samples.threads.insert(tid, SampledThread { pid, seconds_by_cpu, is_brief });
        }
        samples
    }
}
