//! Detects that the program has overwritten the shared counts. Stray pointers, floating-point
//! numbers and text mostly lie far outside the range of real counts.

use std::time::Instant;

use eaves_shared_counts::{Process, RegionHead, Sample, Slots, Thread};

use super::raw_counts::RawCounts;

/// The kernel's limit on process and thread ids. It is also above any CPU number.
const ID_LIMIT: u64 = 1 << 22;
/// The limit on one thread's calls, faults, switches and nanoseconds on a CPU.
const MAX_CALLS_PER_SECOND: f64 = 1e9;
/// The limit on a thread's other counters. A core moves about 10¹¹ bytes a second.
const MAX_COUNTS_PER_SECOND: f64 = 1e13;

/// The largest counts that a run of some length can produce.
pub struct Limits {
    seconds: f64,
}

impl Limits {
    /// The limits for a run that began at `started`, with a margin for clocks that disagree.
    pub fn since(started: Instant) -> Self {
        Self { seconds: 2.0 * started.elapsed().as_secs_f64() + 1.0 }
    }

    fn allow_calls(&self, calls: u64) -> bool {
        calls as f64 <= MAX_CALLS_PER_SECOND * self.seconds
    }

    pub fn allow_count(&self, count: u64) -> bool {
        count as f64 <= MAX_COUNTS_PER_SECOND * self.seconds
    }

    pub fn allow_counts(&self, raw: &RawCounts, slots: Slots, seconds_per_tick: f64) -> bool {
        let known = |slot: usize| raw.why_missing(1 << slot).map_or(raw.counts[slot], |_| 0);
        let counts: Sample = std::array::from_fn(known);
        let kernel_counts = &counts[slots.usage_range().start..slots.migrations_range().end];
        counts[Slots::TICKS] as f64 * seconds_per_tick <= self.seconds
            && kernel_counts.iter().chain([&raw.calls]).all(|&count| self.allow_calls(count))
            && counts[slots.pmu_range().start..].iter().all(|&count| self.allow_count(count))
    }

    pub fn allow_region(&self, head: &RegionHead) -> bool {
        head.process_wide.get() <= 1
            && [&head.version, &head.stray_stops, &head.depth, &head.inner_calls]
                .iter()
                .all(|word| self.allow_calls(word.get()))
    }
}

pub fn is_plausible_process(process: &Process) -> bool {
    (1..=ID_LIMIT).contains(&process.pid.get())
        && process.knows_all_threads.get().max(process.in_exec.get()) <= ID_LIMIT
}

pub fn is_plausible_thread(thread: &Thread, process: &Process) -> bool {
    thread.pid.get() == process.pid.get()
        && (1..=ID_LIMIT).contains(&thread.tid.get())
        && thread.cpu.get() <= ID_LIMIT
}
