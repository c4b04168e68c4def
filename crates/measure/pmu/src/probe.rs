//! Asks the kernel what it would count, by opening events and closing them again.

use crate::event::{Event, Reach};
use crate::hardware::Hardware;
use crate::perf::{Group, Options, Start, Target};
use eaves_result::Problem;

pub trait Probe {
    fn refusal(&self, event: &Event) -> Option<Problem>;
    /// Whether the core's counters hold all these events at once.
    fn fits(&self, events: &[&Event]) -> bool;
}

/// The running kernel.
pub struct Kernel<'a> {
    pub hardware: &'a Hardware,
    /// The events are for whole CPUs or a cgroup, and not for threads.
    pub machine_wide: bool,
}

impl Kernel<'_> {
    fn open(&self, events: &[&Event]) -> Result<Group, Problem> {
        let online = || self.hardware.root.value("sys/devices/system/cpu/online");
        let target = match &events[0].reach {
            Reach::Shared(counters) => Target::Cpu(counters[0].1),
            _ if !self.machine_wide => Target::Thread(0),
            reach => {
                let own = if let Reach::Core(kind) = reach {
                    self.hardware.kinds[*kind].cpus.clone()
                } else {
                    None
                };
                Target::Cpu(own.or_else(online).and_then(|cpus| cpus.first()).unwrap_or(0))
            }
        };
        let codes = events[0].leader.into_iter().chain(events.iter().map(|event| event.code));
        // Arm's driver leaves a disabled leader out of its check unless it starts at `exec`, and
        // would accept a set that is one too large ever to run.
        Group::open(codes, Options { start: Start::AtExec, ..Options::of(target) })
    }
}

impl Probe for Kernel<'_> {
    fn refusal(&self, event: &Event) -> Option<Problem> {
        self.open(&[event]).err()
    }

    fn fits(&self, events: &[&Event]) -> bool {
        self.open(events).is_ok()
    }
}
