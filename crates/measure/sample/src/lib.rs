//! Samples where a program and its descendants spend their time in user space.
//!
//! The sampler uses the kernel's CPU-clock event where `perf_event_open` is allowed, and `ptrace`
//! elsewhere. Neither method loads anything into the program.

mod collector;
pub mod maps;
mod ptrace;
mod reconcile;
mod samples;
mod timer;

use std::time::Duration;

pub use reconcile::RawSamples;
pub use samples::{Location, Samples};

/// Samples one program while it runs.
pub struct Sampler(Backend);

enum Backend {
    Timer(Box<timer::Timer>),
    Ptrace(Box<ptrace::PtraceSampler>),
}

impl Sampler {
    /// Attaches to a child of this thread that has not called `exec` yet. `cpus` are the online CPUs.
    pub fn attach(pid: u32, cpus: impl Iterator<Item = u32>) -> Self {
        Self(match timer::Timer::open(pid, cpus) {
            Ok(timer) => Backend::Timer(timer.into()),
            Err(_) => Backend::Ptrace(ptrace::PtraceSampler::new(pid).into()),
        })
    }

    /// Attaches like [`Self::attach`], but returns `None` instead of falling back to `ptrace`.
    pub fn attach_timer(pid: u32, cpus: impl Iterator<Item = u32>) -> Option<Self> {
        Some(Self(Backend::Timer(timer::Timer::open(pid, cpus).ok()?.into())))
    }

    /// Collects samples, and returns the time after which the same thread should call it again.
    pub fn poll(&mut self) -> Duration {
        match &mut self.0 {
            Backend::Timer(timer) => timer.poll(),
            Backend::Ptrace(sampler) => sampler.poll(),
        }
    }

    /// Stops sampling. It fails if the kernel refused both `perf_event_open` and `ptrace`.
    pub fn finish(self) -> std::io::Result<RawSamples> {
        match self.0 {
            Backend::Timer(timer) => Ok(timer.finish()),
            Backend::Ptrace(sampler) => sampler.finish(),
        }
    }
}
