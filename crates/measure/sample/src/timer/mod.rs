//! Sampling by the kernel's CPU clock, which needs `perf_event_open` but no hardware counters.

mod records;
mod ring;
mod tracker;

use std::io;
use std::time::{Duration, Instant};

use self::records::Record;
use self::ring::{ExtraTimer, Ring};
use self::tracker::Tracker;
use crate::Sampled;

/// Primes, so that they keep in step with nothing.
const PERIOD_NANOSECONDS: u64 = 499_979;
/// A thread's timer starts with it, so it would meet brief threads at the same few points of their
/// work, or never. They get a second timer.
const SHORT_PERIOD_NANOSECONDS: u64 = 41_011;
/// That timer runs when brief threads have this share of the CPU time, and for a while after.
const BRIEF_SHARE: f64 = 0.1;
const SHORT_PERIOD_LASTS: Duration = Duration::from_millis(200);
/// It runs for one poll in so many, and the threads that it meets stand for the others. A sample
/// can cost 10 µs in a virtual machine.
const POLLS_PER_SHORT_PERIOD: usize = 8;

const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(10);

pub struct Timer {
    rings: Vec<Ring>,
    /// Empty where there are too few descriptors for them.
    short_timers: Vec<ExtraTimer>,
    are_short_timers_on: bool,
    short_period_until: Instant,
    /// Another CPU's ring may still bring an earlier record, such as the mapping for a sample.
    recent: Vec<Record>,
    tracker: Tracker,
    pause: Duration,
    polls: usize,
}

impl Timer {
    pub fn open(pid: u32, cpus: impl Iterator<Item = u32>) -> io::Result<Self> {
        let rings = cpus.map(|cpu| Ring::open(pid, cpu, PERIOD_NANOSECONDS));
        let rings: Vec<_> = rings.collect::<io::Result<_>>()?;
        if rings.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let short = rings.iter().map(|ring| ExtraTimer::open(pid, ring, SHORT_PERIOD_NANOSECONDS));
        Ok(Self {
            short_timers: short.collect::<io::Result<_>>().unwrap_or_default(),
            are_short_timers_on: false,
            short_period_until: Instant::now(),
            rings,
            recent: Vec::new(),
            tracker: Tracker::default(),
            pause: SHORTEST_POLL,
            polls: 0,
        })
    }

    pub fn poll(&mut self) -> Duration {
        let settled = self.recent.last().map_or(0, |record| record.time);
        let (brief, all) = (self.tracker.brief_seconds, self.tracker.on_cpu_seconds);
        self.read(settled);
        let brief = self.tracker.brief_seconds - brief;
        if brief > BRIEF_SHARE * (self.tracker.on_cpu_seconds - all) {
            self.short_period_until = Instant::now() + SHORT_PERIOD_LASTS;
        }
        self.polls += 1;
        let is_wanted = Instant::now() < self.short_period_until;
        let is_on = is_wanted && self.polls.is_multiple_of(POLLS_PER_SHORT_PERIOD);
        if std::mem::replace(&mut self.are_short_timers_on, is_on) != is_on {
            self.short_timers.iter().for_each(|timer| timer.switch(is_on));
        }
        if is_wanted { SHORTEST_POLL } else { self.pause }
    }

    pub fn finish(mut self) -> Sampled {
        self.read(u64::MAX);
        self.tracker.finish()
    }

    /// Takes what the rings have, and applies what happened up to a time.
    fn read(&mut self, until: u64) {
        self.pause = (self.pause * 5 / 4).min(LONGEST_POLL);
        for ring in &mut self.rings {
            let bytes = ring.take();
            // Threads that switch all the time fill a ring within milliseconds.
            if bytes.len() > ring::DATA_BYTES / 8 {
                self.pause = SHORTEST_POLL;
            }
            let files = &mut self.tracker.collector.files;
            self.recent.extend(records::decode_all(&bytes, ring.cpu, ring.id, files));
        }
        self.recent.sort_by_key(|record| record.time);
        let settled = self.recent.partition_point(|record| record.time <= until);
        self.recent.drain(..settled).for_each(|record| self.tracker.apply(record));
    }
}

#[cfg(test)]
mod tests;
