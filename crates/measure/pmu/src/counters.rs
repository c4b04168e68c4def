//! A schedule's events, opened for one thread, CPU or cgroup.

use std::os::fd::RawFd;
use std::time::Duration;

use perf_event_open_sys::bindings as perf;

use crate::event::{Code, Reach};
use crate::perf::{Group, Options, Start, Target};
use crate::schedule::Schedule;
use eaves_result::Problem;

pub struct Counters {
    /// With their slots. The sets of other kinds of core than a CPU's are left out.
    groups: Vec<(Group, std::ops::Range<usize>)>,
    slots: usize,
}

impl Counters {
    pub fn open(schedule: &Schedule, target: Target<'_>, start: Start) -> Result<Self, Problem> {
        let mut groups = Vec::new();
        for (set, (shape, slots)) in schedule.sets.iter().zip(schedule.layout.sets()) {
            if let (Reach::Core(kind), Some(cpu)) = (&set.events[0].reach, target.cpu())
                && schedule.kinds.get(*kind).is_some_and(|cpus| !cpus.contains(cpu))
            {
                continue;
            }
            let user_reads = shape.user_reads && matches!(target, Target::MarkedThread(_));
            let options = Options { target, start, pinned: set.pinned, user_reads };
            groups.push((Group::open(set.events.iter().map(|event| event.code), options)?, slots));
        }
        Ok(Self { groups, slots: schedule.layout.slots() })
    }

    pub fn enable(&self) -> Result<(), Problem> {
        self.groups.iter().try_for_each(|(group, _)| group.enable())
    }

    /// Everything since the start, in the schedule's layout.
    pub fn read(&self) -> Result<Vec<u64>, Problem> {
        let mut counts = vec![0; self.slots];
        for (group, slots) in &self.groups {
            group.read(&mut counts[slots.clone()])?;
        }
        Ok(counts)
    }

    /// One for each event, in the order of their slots.
    pub fn descriptors(&self) -> Vec<RawFd> {
        self.groups.iter().flat_map(|(group, _)| group.descriptors()).collect()
    }
}

/// The CPU time of a target, as events see it. It takes no counter.
pub struct CpuClock(Group);

impl CpuClock {
    pub fn open_at_exec(target: Target<'_>) -> Result<Self, Problem> {
        let code = Code {
            pmu_type: perf::PERF_TYPE_SOFTWARE,
            config: [perf::PERF_COUNT_SW_DUMMY.into(), 0, 0],
            exclude_kernel: true,
            ..Code::default()
        };
        Group::open([code], Options { start: Start::AtExec, ..Options::of(target) }).map(Self)
    }

    pub fn read(&self) -> Option<Duration> {
        let mut slots = [0; 3];
        self.0.read(&mut slots).ok().map(|()| Duration::from_nanos(slots[0]))
    }
}
