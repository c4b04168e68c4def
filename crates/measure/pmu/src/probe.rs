//! Tests which events the kernel accepts, by opening and closing them.

use eaves_result::Problem;

use crate::event::{Event, EventScope};
use crate::hardware::Hardware;
use crate::perf::{Group, Options, Start, Target};

/// Tells which events can be counted. Tests implement it for machines that they do not have.
pub trait Probe {
    /// The reason why the event cannot be opened, if there is one.
    fn refusal(&self, event: &Event) -> Option<Problem>;
    /// Whether the core's counters hold all these events at once.
    fn fits(&self, events: &[&Event]) -> bool;
}

/// The probe that asks the running kernel.
pub struct KernelProbe<'a> {
    pub hardware: &'a Hardware,
    /// Whether the events will count whole CPUs or a cgroup, and not threads.
    pub machine_wide: bool,
}

impl KernelProbe<'_> {
    fn open(&self, events: &[&Event]) -> Result<Group, Problem> {
        let online = || self.hardware.root.value("sys/devices/system/cpu/online");
        let target = match &events[0].reach {
            EventScope::Uncore(counters) => Target::Cpu(counters[0].cpu),
            _ if !self.machine_wide => Target::Thread(0),
            reach => {
                let own = if let EventScope::Core(kind) = reach {
                    self.hardware.kinds[*kind].cpus.clone()
                } else {
                    None
                };
                Target::Cpu(own.or_else(online).and_then(|cpus| cpus.first()).unwrap_or(0))
            }
        };
        let codes = events[0].leader.into_iter().chain(events.iter().map(|event| event.code));
        // Arm's driver skips a disabled leader when it validates a group, unless the leader starts
        // at `exec`. It would then accept a group with one event too many, which never runs.
        Group::open(codes, Options { start: Start::AtExec, ..Options::of(target) })
    }
}

impl Probe for KernelProbe<'_> {
    fn refusal(&self, event: &Event) -> Option<Problem> {
        self.open(&[event]).err()
    }

    fn fits(&self, events: &[&Event]) -> bool {
        self.open(events).is_ok()
    }
}
