//! What a shared counts can truly hold. A program's stray pointers, reals and bytes mostly lie far beyond that.

use std::time::Instant;

use eaves_shared_counts::{Process, RegionHead, Sample, Slots, Thread};

use super::figures::Tally;

/// The kernel's bound on process and thread ids, and more than any on CPU numbers.
const ID_LIMIT: u64 = 1 << 22;
/// Of one thread: its calls, faults, switches and nanoseconds on a CPU.
const MOST_CALLS_PER_SECOND: f64 = 1e9;
/// Of its other counters. A core moves some 10¹¹ bytes.
const MOST_COUNTS_PER_SECOND: f64 = 1e13;

pub struct Possible {
    seconds: f64,
}

impl Possible {
    /// With room for clocks that differ.
    pub fn since(started: Instant) -> Self {
        Self { seconds: 2.0 * started.elapsed().as_secs_f64() + 1.0 }
    }

    fn calls(&self, calls: u64) -> bool {
        calls as f64 <= MOST_CALLS_PER_SECOND * self.seconds
    }

    pub fn count(&self, count: u64) -> bool {
        count as f64 <= MOST_COUNTS_PER_SECOND * self.seconds
    }

    pub fn tally(&self, tally: &Tally, slots: Slots, seconds_per_tick: f64) -> bool {
        let known = |slot: usize| tally.gap_in(1 << slot).map_or(tally.counts[slot], |_| 0);
        let counts: Sample = std::array::from_fn(known);
        let kernels = &counts[slots.usage_range().start..slots.migrations_range().end];
        counts[Slots::TICKS] as f64 * seconds_per_tick <= self.seconds
            && kernels.iter().chain([&tally.calls]).all(|&count| self.calls(count))
            && counts[slots.pmu_range().start..].iter().all(|&count| self.count(count))
    }

    pub fn region(&self, head: &RegionHead) -> bool {
        head.process_wide.get() <= 1
            && [&head.version, &head.stray_stops, &head.depth, &head.inner_calls]
                .iter()
                .all(|word| self.calls(word.get()))
    }
}

pub fn process(process: &Process) -> bool {
    (1..=ID_LIMIT).contains(&process.pid.get())
        && process.knows_all_threads.get().max(process.in_exec.get()) <= ID_LIMIT
}

pub fn thread(thread: &Thread, process: &Process) -> bool {
    thread.pid.get() == process.pid.get()
        && (1..=ID_LIMIT).contains(&thread.tid.get())
        && thread.cpu.get() <= ID_LIMIT
}
