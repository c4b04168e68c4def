//! Tells the program's own time from the engine's in an instrumented run.

use std::time::{Duration, Instant};

use eaves_launch::{Program, Zombie};
use eaves_sample::Sampler;

use crate::companion::{Companion, poll_companion};

/// Samples the instrumented run beside another companion.
pub struct CodeTimer<'a, C> {
    other: &'a mut C,
    other_due: Option<Instant>,
    sampler: Option<Sampler>,
}

impl<'a, C> CodeTimer<'a, C> {
    pub fn beside(other: &'a mut C) -> Self {
        Self { other, other_due: Some(Instant::now()), sampler: None }
    }

    /// An upper bound on the CPU time in the program's code, unless the kernel refused to sample.
    pub fn code_seconds(self) -> Option<f64> {
        // The engine runs its own copy of the code, which no file backs.
        Some(self.sampler?.finish().ok()?.max_generated_seconds())
    }
}

impl<C: Companion> Companion for CodeTimer<'_, C> {
    type Error = C::Error;

    fn prepare(&mut self, program: &mut Program) -> Result<(), C::Error> {
        self.other.prepare(program)
    }

    fn attach(&mut self, pid: u32) {
        self.other.attach(pid);
        self.sampler = Sampler::attach_timer(pid);
    }

    fn poll(&mut self, pid: u32) -> Option<Duration> {
        let own_due = self.sampler.as_mut().map(|sampler| Instant::now() + sampler.poll());
        poll_companion(self.other, pid, &mut self.other_due, own_due)
    }

    fn finish(&mut self, zombie: &Zombie) -> Vec<String> {
        self.other.finish(zombie)
    }
}
