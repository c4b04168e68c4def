//! Sampling by the kernel's CPU clock, which needs `perf_event_open` but no hardware counters.

mod records;
mod ring;
mod tracker;

use std::io;
use std::time::{Duration, Instant};

use self::records::{Event, Record};
use self::ring::Ring;
use self::tracker::Tracker;
use crate::Sampled;

/// Primes, so that they keep in step with nothing.
const PERIOD_NANOSECONDS: u64 = 499_979;
/// A thread's first sample comes after a whole period, so threads that live for less need shorter
/// ones. These take turns, so that such threads are not always met at the same point of their work.
const SHORT_PERIODS: [u64; 5] = [61_001, 89_003, 53_003, 103_001, 73_009];
/// Only the threads that start in one of so many polls get them. Samples then cost no more than
/// usual, and those threads stand for the others.
const POLLS_PER_SHORT_PERIOD: usize = 6;
/// The short periods are for when short-lived threads have this share of the CPU time, and for a
/// while after.
const SHORT_LIVED_SHARE: f64 = 0.1;
const SHORT_PERIODS_LAST: Duration = Duration::from_millis(500);

const SHORTEST_POLL: Duration = Duration::from_millis(1);
const POLL_WITH_SHORT_PERIODS: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(10);

pub struct Timer {
    rings: Vec<(u32, Ring)>,
    _anchor: std::fs::File,
    /// Another CPU's ring may still bring an earlier record, such as the mapping for a sample.
    recent: Vec<Record>,
    tracker: Tracker,
    pause: Duration,
    polls: usize,
    period: u64,
    short_periods_until: Instant,
}

impl Timer {
    pub fn open(pid: u32, cpus: impl Iterator<Item = u32>) -> io::Result<Self> {
        let rings = cpus.map(|cpu| Ok((cpu, Ring::open(pid, cpu, PERIOD_NANOSECONDS)?)));
        let rings: Vec<_> = rings.collect::<io::Result<_>>()?;
        if rings.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Self {
            rings,
            _anchor: ring::anchor(pid)?,
            recent: Vec::new(),
            tracker: Tracker::default(),
            pause: SHORTEST_POLL,
            polls: 0,
            period: PERIOD_NANOSECONDS,
            short_periods_until: Instant::now(),
        })
    }

    pub fn poll(&mut self) -> Duration {
        let settled = self.recent.last().map_or(0, |record| record.time);
        let before = (self.tracker.short_lived_seconds, self.tracker.on_cpu_seconds);
        self.read(settled);
        let short_lived = self.tracker.short_lived_seconds - before.0;
        if short_lived > SHORT_LIVED_SHARE * (self.tracker.on_cpu_seconds - before.1) {
            self.short_periods_until = Instant::now() + SHORT_PERIODS_LAST;
        }
        self.polls += 1;
        let mut period = PERIOD_NANOSECONDS;
        if Instant::now() < self.short_periods_until {
            self.pause = self.pause.min(POLL_WITH_SHORT_PERIODS);
            if self.polls.is_multiple_of(POLLS_PER_SHORT_PERIOD) {
                period = SHORT_PERIODS[self.polls % SHORT_PERIODS.len()];
            }
        }
        if std::mem::replace(&mut self.period, period) != period {
            self.rings.iter_mut().for_each(|(_, ring)| ring.set_period(period));
        }
        self.pause
    }

    pub fn finish(mut self) -> Sampled {
        self.read(u64::MAX);
        self.tracker.finish()
    }

    /// Takes what the rings have, and applies what happened up to a time.
    fn read(&mut self, until: u64) {
        self.pause = (self.pause * 5 / 4).min(LONGEST_POLL);
        for (cpu, ring) in &mut self.rings {
            let bytes = ring.take();
            // Threads that switch all the time fill a ring within milliseconds.
            if bytes.len() > ring::DATA_BYTES / 8 {
                self.pause = SHORTEST_POLL;
            }
            for mut record in records::decode_all(&bytes, *cpu, &mut self.tracker.collector.files) {
                if let Event::Sample { stream, nanoseconds, .. } = &mut record.event {
                    *nanoseconds = ring.true_period(*stream, *nanoseconds);
                }
                self.recent.push(record);
            }
        }
        self.recent.sort_by_key(|record| record.time);
        let settled = self.recent.partition_point(|record| record.time <= until);
        self.recent.drain(..settled).for_each(|record| self.tracker.apply(record));
    }
}

#[cfg(test)]
mod tests;
