//! Makes the samples add up to the CPU time that the kernel gives.
//!
//! Samples miss the end of each thread, threads that end before their first sample, and the time
//! during which the kernel throttles or drops them. Each such gap has a known place and a largest
//! size. What the samples lack of the kernel's time is shared among the gaps, and goes nowhere else.

use std::collections::HashMap;

use crate::collector::{Collector, Thread};
use crate::{Method, Samples, Spot, ThreadTime};

/// A thread with less CPU time is brief.
pub(crate) const BRIEF_SECONDS: f64 = 0.005;
/// Threads without samples are taken to do what those that stand in for them did, unless they have
/// so many times their time, or this share of it all belongs to threads that no sample could reach.
const MOST_UNSEEN_TIMES: f64 = 50.0;
const MOST_OUT_OF_REACH: f64 = 0.2;

/// The most CPU time in user space of the threads that had no sample.
#[derive(Default, Clone, Copy)]
pub(crate) struct Unseen {
    pub seconds: f64,
    /// The part of those that were too short for any.
    pub out_of_reach_seconds: f64,
}

/// What a sampler has found.
pub struct Sampled {
    pub(crate) method: Method,
    pub(crate) collector: Collector,
    /// `None` if the sampler does not learn of all threads.
    pub(crate) unseen: Option<Unseen>,
    pub(crate) uneven_seconds: f64,
    /// The most CPU time whose samples were dropped.
    pub(crate) lost_seconds: f64,
    /// Of all threads, in the kernel too, as far as the sampler saw it.
    pub(crate) on_cpu_seconds: f64,
}

impl Sampled {
    fn gap_seconds(&self) -> f64 {
        let Collector { accounts, threads, .. } = &self.collector;
        accounts.values().map(|account| account.throttled_seconds).sum::<f64>()
            + threads.values().map(|thread| thread.tail_seconds).sum::<f64>()
            + self.unseen.unwrap_or_default().seconds
            + self.lost_seconds
    }

    /// The most CPU time that can have been spent in code that is no file's.
    pub fn most_generated_seconds(&self) -> f64 {
        let accounts = self.collector.accounts.iter();
        let generated = accounts.filter(|((spot, _), _)| *spot == Spot::Generated);
        generated.map(|(_, account)| account.hit.cpu_seconds).sum::<f64>() + self.gap_seconds()
    }

    /// The times are the program's, from `getrusage`.
    pub fn reconcile(self, user_seconds: f64, kernel_seconds: f64) -> Samples {
        let gaps = self.gap_seconds();
        let Collector { files, accounts, threads } = self.collector;
        let scaled = |it: &Thread| it.seconds() * it.scale.unwrap_or(1.0);
        let sampled: f64 = threads.values().map(scaled).sum();
        // The kernel's times lack the processes that nobody waited for.
        let user_seconds = user_seconds.max(self.on_cpu_seconds - kernel_seconds);
        let missing = (user_seconds - sampled).max(0.0);
        // Gaps that are likely to lie in user space are filled before the others.
        let likely: f64 = accounts.values().map(|account| account.throttled_user_seconds).sum();
        let share = |time: f64, room: f64| if time < room { time / room } else { 1.0 };
        let likely_filled = share(missing, likely);
        let filled = share((missing - likely).max(0.0), gaps - likely);
        let lost_seconds = filled * self.lost_seconds;

        let with_tail = |it: &Thread| scaled(it) + filled * it.tail_seconds;
        let stand_ins: f64 = threads.values().filter(|it| it.stands_in).map(with_tail).sum();
        let (unseen, out_of_reach) = match self.unseen {
            Some(it) => (filled * it.seconds, filled * it.out_of_reach_seconds),
            None => ((missing - gaps).max(0.0), (missing - gaps).max(0.0)),
        };
        let is_placed = unseen < MOST_UNSEEN_TIMES * stand_ins
            && out_of_reach <= MOST_OUT_OF_REACH * (stand_ins + unseen);
        let factor = |thread: &Thread| {
            let like_it = if is_placed && thread.stands_in { unseen / stand_ins } else { 0.0 };
            (with_tail(thread) * (1.0 + like_it) + scaled(thread) * lost_seconds / sampled)
                / thread.seconds()
        };
        let factors: HashMap<u32, f64> =
            threads.iter().map(|(&tid, it)| (tid, factor(it))).collect();

        let mut samples = Samples {
            method: self.method,
            files: files.0,
            unplaced_seconds: if is_placed { 0.0 } else { unseen },
            uneven_seconds: self.uneven_seconds,
            lost_seconds,
            ..Samples::default()
        };
        for ((spot, tid), mut account) in accounts {
            let throttled = likely_filled * account.throttled_user_seconds
                + filled * (account.throttled_seconds - account.throttled_user_seconds);
            let factor = factors[&tid] + throttled / account.hit.cpu_seconds;
            account.hit.cpu_seconds *= factor;
            account.hit.wall_seconds *= factor;
            samples.busy_seconds += account.busy_seconds * factor;
            samples.hits.insert((spot, tid), account.hit);
        }
        for (tid, thread) in threads {
            let (pid, is_brief) = (thread.pid, scaled(&thread) < BRIEF_SECONDS);
            let by_cpu = thread.seconds_by_cpu.into_iter();
            let seconds_by_cpu =
                by_cpu.map(|(cpu, seconds)| (cpu, seconds * factors[&tid])).collect();
            samples.threads.insert(tid, ThreadTime { pid, seconds_by_cpu, is_brief });
        }
        samples
    }
}
