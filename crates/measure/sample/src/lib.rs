//! Samples where a program and its descendants spend their time, and takes their call stacks.
//!
//! The sampler uses the kernel's CPU-clock event where `perf_event_open` is allowed, and `ptrace`
//! elsewhere. Neither method loads anything into the program.

mod breakpoint;
mod children;
mod collector;
mod context;
mod detail;
mod event;
mod history;
mod jit;
mod location;
pub mod maps;
mod memory;
mod promptness;
mod ptrace;
mod python;
mod reconcile;
mod registry;
mod samples;
mod stacks;
mod states;
mod stops;
mod timer;

use std::ops::Range;
use std::time::{Duration, Instant};

use eaves_topo::{Limits, Root};

pub use breakpoint::Breakpoint;
pub use children::may_wake_another_thread;
pub use context::Context;
pub use detail::Detail;
pub use history::{TimedSample, now};
pub use jit::JitSwitches;
pub use location::Location;
pub use reconcile::RawSamples;
pub use samples::Samples;
pub use stacks::{RawFrame, RawNode, Registers, Stack, StackSample, StackSamples};
pub use states::{Outside, StateTimes};
use timer::Start;

/// Samples one program while it runs.
pub struct Sampler(Backend);

enum Backend {
    Timer(Box<timer::Timer>),
    Ptrace(Box<ptrace::PtraceSampler>),
}

fn online_cpus() -> Vec<u32> {
    let online = Limits::read(&Root::live()).map(|limits| Vec::from_iter(limits.online.iter()));
    online.unwrap_or_default()
}

impl Sampler {
    /// Attaches to a child of this thread that has not called `exec` yet.
    pub fn attach(pid: u32, detail: Detail) -> Self {
        Self(match timer::Timer::open(pid, &online_cpus(), Start::AtExec, detail) {
            Ok(timer) => Backend::Timer(timer.into()),
            Err(_) => Backend::Ptrace(ptrace::PtraceSampler::new(pid, detail).into()),
        })
    }

    /// Attaches to a process that is running already, and to its descendants.
    pub fn attach_running(pid: u32, detail: Detail) -> Self {
        let timer = timer::Timer::open(pid, &online_cpus(), Start::Now, detail);
        Self(match timer.and_then(|timer| timer.with_running_threads(pid)) {
            Ok(timer) => Backend::Timer(timer.into()),
            Err(_) => Backend::Ptrace(ptrace::PtraceSampler::new(pid, detail).into()),
        })
    }

    /// Attaches like [`Self::attach`], but returns `None` instead of falling back to `ptrace`.
    pub fn attach_timer(pid: u32) -> Option<Self> {
        Some(Self(Backend::Timer(
            timer::Timer::open(pid, &online_cpus(), Start::AtExec, Detail::Places).ok()?.into(),
        )))
    }

    /// Collects samples, and returns the time after which the same thread should call it again.
    pub fn poll(&mut self) -> Duration {
        match &mut self.0 {
            Backend::Timer(timer) => timer.poll(),
            Backend::Ptrace(sampler) => sampler.poll(),
        }
    }

    /// Pauses sampling, or resumes it. The time in between is in no result, and no thread is stopped
    /// meanwhile. Polling must go on, because the program may still map code.
    pub fn toggle_pause(&mut self) {
        match &mut self.0 {
            Backend::Timer(timer) => timer.toggle(),
            Backend::Ptrace(sampler) => sampler.toggle(),
        }
    }

    fn history(&mut self) -> &mut history::History {
        match &mut self.0 {
            Backend::Timer(timer) => timer.history(),
            Backend::Ptrace(sampler) => sampler.history(),
        }
    }

    /// The samples that have been collected since this time.
    pub fn samples_since(&mut self, time: f64) -> &[TimedSample] {
        let samples = &self.history().samples;
        &samples[samples.partition_point(|sample| sample.time < time)..]
    }

    /// Goes on sampling until a new sample is wanted, or the time is up.
    pub fn wait_for(&mut self, timeout: Duration, is_wanted: impl Fn(&TimedSample) -> bool) {
        const TIMER_INTERVAL: Duration = Duration::from_micros(400);
        let (deadline, mut since) =
            (Instant::now() + timeout, now() - TIMER_INTERVAL.as_secs_f64());
        while Instant::now() < deadline {
            let (time, mut pause) = (now(), self.poll());
            if let Backend::Timer(timer) = &mut self.0 {
                // A timer holds its latest records back for one poll.
                timer.poll();
                pause = TIMER_INTERVAL;
            }
            if self.samples_since(std::mem::replace(&mut since, time)).iter().any(&is_wanted) {
                return;
            }
            std::thread::sleep(pause);
        }
    }

    /// Tells it that eaves has stopped a thread since some time, which is not the thread's own sleep.
    pub fn note_stop(&mut self, task: eaves_sys::os::Task, since: f64) {
        if let Backend::Timer(timer) = &mut self.0 {
            timer.note_stop(task, since..now());
        }
    }

    /// Unwinds a copy of a stack that a process has made itself. Returns `None` unless stacks are taken.
    pub fn unwind_copy(&mut self, pid: u32, registers: Registers, copy: &[u8]) -> Option<Stack> {
        let (reader, space) = match &mut self.0 {
            Backend::Timer(timer) => timer.stack_reader(pid),
            Backend::Ptrace(sampler) => sampler.stack_reader(pid, registers.pc),
        }?;
        reader.read_copy(registers, copy, space, |_| true)
    }

    /// Counts the samples in some code of eaves for the instruction that it stands in for.
    pub fn add_detour(&mut self, code: Range<u64>, instruction: u64) {
        self.history().add_detour(code, instruction);
    }

    /// Stops sampling. It fails if the kernel refused both `perf_event_open` and `ptrace`.
    pub fn finish(self) -> std::io::Result<RawSamples> {
        match self.0 {
            Backend::Timer(timer) => Ok(timer.finish()),
            Backend::Ptrace(sampler) => sampler.finish(),
        }
    }
}
