//! Collects what surrounds the samples: call stacks, the time outside user space, and generated code's names.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use eaves_binary::generated::GeneratedFunction;
use eaves_profile::ThreadState;
use eaves_sys::os::{TICK_NS, Task};

use crate::jit::{self, JitProcesses};
use crate::maps::{Files, Maps};
use crate::registry::Registry;
use crate::stacks::{Registers, Sleepers, Space, StackReader, StackSample, StackSamples};
use crate::states::StateTimes;
use crate::stops::Stop;

/// What a sampler has seen beside the places of its samples.
#[derive(Debug, Default)]
pub struct Context {
    pub stacks: StackSamples,
    pub states: StateTimes,
    pub generated: Vec<GeneratedFunction>,
    pub jit_processes: JitProcesses,
}

pub(crate) struct ContextCollector {
    pub reader: StackReader,
    pub sleepers: Sleepers,
    registry: Registry,
    pub processes: JitProcesses,
    started: SystemTime,
}

/// When a process started, a little early, because the clock of files lags.
fn start_of(pid: u32) -> Option<SystemTime> {
    let uptime = eaves_sys::sys::nanoseconds(libc::CLOCK_BOOTTIME)?;
    let age = uptime.saturating_sub(Task { pid, tid: pid }.start_time()? * TICK_NS);
    SystemTime::now().checked_sub(Duration::from_nanos(age) + Duration::from_secs(1))
}

impl ContextCollector {
    pub fn new(root: u32) -> Self {
        crate::promptness::request_short_slice();
        Self {
            reader: StackReader::default(),
            sleepers: Sleepers::default(),
            registry: Registry::default(),
            processes: JitProcesses::default(),
            started: start_of(root).unwrap_or_else(SystemTime::now),
        }
    }

    /// Takes the stack of a thread that has stopped.
    pub fn add_stop(
        &mut self,
        task: Task,
        stop: &Stop<'_>,
        state: ThreadState,
        span: Range<f64>,
        space: Space<'_>,
    ) {
        if let Some(stack) =
            self.reader.read_in_place(task, Registers::of_thread(stop.registers), space)
        {
            self.reader.samples.add(StackSample::new(span, task, state, stack));
        }
    }

    pub fn note_generated_code(&mut self, pid: u32, space: Space<'_>) {
        self.processes.sampled.insert(pid);
        self.registry.update(pid, crate::history::now(), space);
    }

    pub fn note_runtimes(&mut self, maps: &HashMap<u32, Maps>, files: &Files) {
        let has_runtime =
            |maps: &Maps| maps.of_files().any(|(_, file, _)| jit::is_runtime(&files.paths[file]));
        self.processes
            .runtimes
            .extend(maps.iter().filter(|(_, it)| has_runtime(it)).map(|(&pid, _)| pid));
    }

    pub fn finish(mut self, states: StateTimes, files: &Files) -> Context {
        self.sleepers.flush(&mut self.reader);
        let mut generated = self.registry.functions;
        generated.extend(jit::read_names(&self.processes.sampled, self.started, &files.paths));
        Context { stacks: self.reader.finish(), states, generated, jit_processes: self.processes }
    }
}
