//! Samples where a program and its descendants spend their time in user space.
//!
//! The kernel's timer events are used where they are allowed, and `ptrace` where they are not.
//! Neither loads anything into the program.

mod collector;
pub mod maps;
mod reconcile;
mod samples;
mod stopping;
mod timer;

use std::time::Duration;

pub use reconcile::Sampled;
pub use samples::{Hit, Method, Samples, Spot, ThreadTime};

pub struct Sampler(Way);

enum Way {
    Timer(Box<timer::Timer>),
    Ptrace(Box<stopping::Stopper>),
}

impl Sampler {
    /// For a child of this thread that has yet to `exec`. `cpus` are those that are online.
    pub fn attach(pid: u32, cpus: impl Iterator<Item = u32>) -> Self {
        Self(match timer::Timer::open(pid, cpus) {
            Ok(timer) => Way::Timer(timer.into()),
            Err(_) => Way::Ptrace(stopping::Stopper::new(pid).into()),
        })
    }

    /// The same, but never by `ptrace`.
    pub fn attach_timer(pid: u32, cpus: impl Iterator<Item = u32>) -> Option<Self> {
        Some(Self(Way::Timer(timer::Timer::open(pid, cpus).ok()?.into())))
    }

    /// Gives the time until it wants to be called again, by the same thread.
    pub fn poll(&mut self) -> Duration {
        match &mut self.0 {
            Way::Timer(timer) => timer.poll(),
            Way::Ptrace(stopper) => stopper.poll(),
        }
    }

    /// Fails if the kernel refused both ways.
    pub fn finish(self) -> std::io::Result<Sampled> {
        match self.0 {
            Way::Timer(timer) => Ok(timer.finish()),
            Way::Ptrace(stopper) => stopper.finish(),
        }
    }
}
