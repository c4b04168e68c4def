//! The time that each thread spent outside user space, in bins that widen as the run goes on.

use std::collections::BTreeMap;
use std::ops::Range;

use eaves_sys::os::Task;

const FIRST_BIN_SECONDS: f64 = 0.004;
const MAX_BINS: f64 = 2048.0;

/// Where a thread is while it is not in user space.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outside {
    Kernel,
    Asleep,
    Preempted,
}

#[derive(Debug, Default)]
pub struct StateTimes {
    /// The time at which the first bin starts.
    origin: Option<f64>,
    doublings: i32,
    seconds: BTreeMap<(Task, Outside, u16), f32>,
}

impl StateTimes {
    fn bin_seconds(&self) -> f64 {
        FIRST_BIN_SECONDS * 2f64.powi(self.doublings)
    }

    /// Spreads some seconds evenly over a span.
    pub fn add(&mut self, task: Task, state: Outside, span: Range<f64>, seconds: f64) {
        if span.is_empty() {
            return;
        }
        let origin = *self.origin.get_or_insert(span.start);
        while span.end - origin >= MAX_BINS * self.bin_seconds() {
            self.doublings += 1;
            for ((task, state, bin), seconds) in std::mem::take(&mut self.seconds) {
                *self.seconds.entry((task, state, bin / 2)).or_default() += seconds;
            }
        }
        let [start, end] = [span.start, span.end].map(|time| (time - origin) / self.bin_seconds());
        // What lies before the origin belongs to the first bin.
        for bin in start as u16..=end as u16 {
            let from = if bin == 0 { start } else { start.max(bin.into()) };
            let share = (end.min(f64::from(bin) + 1.0) - from) / (end - start);
            if share > 0.0 {
                *self.seconds.entry((task, state, bin)).or_default() += (share * seconds) as f32;
            }
        }
    }

    /// Lists each bin's span and seconds.
    pub fn iter(&self) -> impl Iterator<Item = (Task, Outside, Range<f64>, f64)> {
        let start = |bin: u16| self.origin.unwrap_or(0.0) + f64::from(bin) * self.bin_seconds();
        let bins = self.seconds.iter().filter(|&(_, &seconds)| seconds > 0.0);
        bins.map(move |(&(task, state, bin), &seconds)| {
            (task, state, start(bin)..start(bin + 1), seconds.into())
        })
    }

    /// Scales the time in the kernel down to a limit. The rest was taken by interrupts or the hypervisor.
    pub(crate) fn limit_kernel_time(&mut self, limit: f64) {
        let in_kernel = Vec::from_iter(
            self.seconds
                .iter()
                .filter(|(key, _)| key.1 == Outside::Kernel)
                .map(|(&key, &it)| (key, it)),
        );
        let kept = (limit / in_kernel.iter().map(|&(_, it)| f64::from(it)).sum::<f64>()) as f32;
        for ((task, state, bin), seconds) in in_kernel.into_iter().filter(|_| kept < 1.0) {
            self.seconds.insert((task, state, bin), kept * seconds);
            *self.seconds.entry((task, Outside::Preempted, bin)).or_default() +=
                (1.0 - kept) * seconds;
        }
    }
}

#[test]
fn an_hour_keeps_its_seconds_and_their_order_in_few_bins() {
    let (mut times, task) = (StateTimes::default(), Task { pid: 1, tid: 1 });
    for second in (0..3600).map(f64::from) {
        let state = if second < 1200.0 { Outside::Kernel } else { Outside::Asleep };
        times.add(task, state, second..second + 1.0, 0.5);
    }
    let asleep = || times.iter().filter(|(_, state, ..)| *state == Outside::Asleep);
    assert!((asleep().map(|(.., seconds)| seconds).sum::<f64>() - 1200.0).abs() < 0.01);
    assert!(asleep().all(|(_, _, span, _)| span.end > 1200.0) && times.seconds.len() <= 2048);
}
