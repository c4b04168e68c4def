//! The state of a probe or a breakpoint, and the rules that keep its cost low.

use std::ops::Range;

use eaves_sample::{Breakpoint, now};
use eaves_tracee::memory::Memory;

use super::choice::{MAX_STEADY_DISTORTION, PROBE_INSTRUCTIONS};
use super::probe::Site;
use crate::recording::{Anchor, AnchorCounts, Reading};

/// A probe that one thread passes more often in a second slows it by several percent, unless that rate
/// follows from the distortion that was expected and this rate of instructions.
const MAX_PROBE_RATE: f64 = 40e6;
const MAX_INSTRUCTION_RATE: f64 = 25e9;
/// A breakpoint is costly above the first rate, and is removed at once above the second.
const STEADY_BREAKPOINT_RATE: f64 = 10e3;
const MAX_BREAKPOINT_RATE: f64 = 50e3;
/// A costly anchor stays just long enough to give one rate. A probe then rests, each time longer by this step.
const MAX_COSTLY_SECONDS: f64 = 0.02;
const REST_STEP_SECONDS: f64 = 0.1;

pub struct Counting<T> {
    pub means: T,
    /// Its index in [`Anchors::all`].
    pub anchor: usize,
    /// Its count when it was last read.
    pub sum: u64,
    /// When it last counted anything.
    pub last_used: f64,
    costly_seconds: f64,
    rests: u32,
    /// The time until which a costly probe is turned off.
    pub resting_until: Option<f64>,
}

impl<T> Counting<T> {
    pub fn new(means: T, anchor: usize, sum: u64, last_used: f64) -> Self {
        Self { means, anchor, sum, last_used, costly_seconds: 0.0, rests: 0, resting_until: None }
    }

    /// Records the count of a span, and returns the executions in each second of it.
    pub fn note(
        &mut self,
        all: &mut [Anchor],
        sum: u64,
        span: &Range<f64>,
        was_sampled: bool,
    ) -> f64 {
        let executions = sum.wrapping_sub(std::mem::replace(&mut self.sum, sum));
        self.last_used = if executions == 0 { self.last_used } else { span.end };
        if let (AnchorCounts::Counted(readings), true) = (&mut all[self.anchor].counts, was_sampled)
        {
            match readings.last_mut() {
                Some(last) if last.executions == 0 && executions == 0 => last.span.end = span.end,
                _ => readings.push(Reading { span: span.clone(), executions }),
            }
        }
        executions as f64 / (span.end - span.start)
    }

    /// Adds a span in which it was costly, and returns whether it has been so for long enough to give a rate.
    fn is_spent_after(&mut self, seconds: f64) -> bool {
        self.costly_seconds += seconds;
        self.costly_seconds > MAX_COSTLY_SECONDS
    }
}

impl Counting<Site> {
    /// Lets a costly probe rest. It ran at `rate` in each thread for some sampled `seconds`.
    pub fn rest_if_costly(&mut self, anchor: &Anchor, rate: f64, seconds: f64, memory: &Memory) {
        let expected = MAX_INSTRUCTION_RATE * anchor.distortion / PROBE_INSTRUCTIONS;
        let is_costly = rate
            > MAX_PROBE_RATE.max(if anchor.inner.is_none() { expected } else { 0.0 })
            || rate > 0.0 && anchor.distortion > MAX_STEADY_DISTORTION;
        if is_costly && self.is_spent_after(seconds) {
            self.means.disarm(memory);
            (self.costly_seconds, self.rests) = (0.0, self.rests + 1);
            self.resting_until = Some(now() + REST_STEP_SECONDS * f64::from(1 + self.rests));
        }
    }
}

impl Counting<Breakpoint> {
    /// Whether it may stay, after it ran at `rate` in each thread for some sampled `seconds`.
    pub fn may_stay(&mut self, rate: f64, seconds: f64) -> bool {
        rate <= STEADY_BREAKPOINT_RATE
            || rate <= MAX_BREAKPOINT_RATE && !self.is_spent_after(seconds)
    }
}
