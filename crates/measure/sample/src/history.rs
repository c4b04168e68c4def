//! Keeps single samples with their times, so that they can be matched with windows and regions.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::location::Location;

/// At this many samples, every second one is dropped. That bounds the memory of a long run.
const MAX_SAMPLES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimedSample {
    /// When it was taken, as [`now`] gives it.
    pub time: f64,
    /// The CPU time that it represents.
    pub seconds: f64,
    /// The number of threads that worked in parallel then.
    pub in_parallel: f32,
    pub pid: u32,
    pub tid: u32,
    pub address: u64,
    pub location: Location,
}

/// The seconds on the clock that samples, windows and markers share.
pub fn now() -> f64 {
    eaves_sys::clock::ticks(false) as f64 * 1e-9
}

#[derive(Default)]
pub struct History {
    /// A random part of the samples, in the order of their times.
    pub samples: Vec<TimedSample>,
    /// How often the samples have been halved.
    halvings: u32,
    /// The code that stands in for an instruction of the program, by its start.
    detours: BTreeMap<u64, Detour>,
}

struct Detour {
    end: u64,
    instruction: u64,
}

impl History {
    pub fn add(&mut self, sample: TimedSample) {
        let weight = 1u32 << self.halvings;
        if fastrand::u32(..weight) != 0 {
            return;
        }
        self.samples.push(TimedSample { seconds: sample.seconds * f64::from(weight), ..sample });
        if self.samples.len() == MAX_SAMPLES {
            self.halvings += 1;
            self.samples.retain(|_| fastrand::bool());
            self.samples.iter_mut().for_each(|sample| sample.seconds *= 2.0);
        }
    }

    pub fn add_detour(&mut self, code: Range<u64>, instruction: u64) {
        self.detours.insert(code.start, Detour { end: code.end, instruction });
    }

    fn detour_at(&self, address: u64) -> Option<&Detour> {
        self.detours.range(..=address).next_back().map(|(_, it)| it).filter(|it| address < it.end)
    }

    pub fn is_in_detour(&self, address: u64) -> bool {
        self.detour_at(address).is_some()
    }

    /// Finds the place of an address, given a function that looks in the process's mappings.
    pub fn place(&self, address: u64, mut locate: impl FnMut(u64) -> Location) -> (u64, Location) {
        let location = locate(address);
        match self.detour_at(address).filter(|_| location.is_generated()) {
            Some(detour) => (detour.instruction, locate(detour.instruction)),
            None => (address, location),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_time_in_bounded_memory() {
        let (mut history, count) = (History::default(), 5 * MAX_SAMPLES);
        let location = Location::Generated { address: 0 };
        let sample = TimedSample {
            time: 0.0,
            seconds: 1.0,
            in_parallel: 1.0,
            pid: 1,
            tid: 1,
            address: 0,
            location,
        };
        fastrand::seed(1);
        (0..count).for_each(|_| history.add(sample));
        let seconds: f64 = history.samples.iter().map(|sample| sample.seconds).sum();
        assert!(history.samples.len() < MAX_SAMPLES);
        assert!((seconds / count as f64 - 1.0).abs() < 0.01, "{seconds}");
    }
}
