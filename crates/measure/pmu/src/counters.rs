//! Opens and reads the events of a schedule for one thread, CPU or cgroup.

use std::os::fd::RawFd;
use std::time::Duration;

use eaves_result::Problem;
use perf_event_open_sys::bindings as perf;

use crate::event::{EventCode, EventScope};
use crate::perf::{Group, Options, Start, Target};
use crate::schedule::Schedule;

struct OpenSet {
    group: Group,
    /// The set's slots in the schedule's layout.
    slots: std::ops::Range<usize>,
}

/// The open events of a schedule, for one target.
pub struct Counters {
    /// For a CPU, the sets of other kinds of core are left out.
    sets: Vec<OpenSet>,
    slots: usize,
}

impl Counters {
    pub fn open(schedule: &Schedule, target: Target<'_>, start: Start) -> Result<Self, Problem> {
        let mut sets = Vec::new();
        for (set, (shape, slots)) in schedule.sets.iter().zip(schedule.layout.sets()) {
            if let (EventScope::Core(kind), Some(cpu)) = (&set.events[0].reach, target.cpu())
                && schedule.kinds.get(*kind).is_some_and(|cpus| !cpus.contains(cpu))
            {
                continue;
            }
            let user_reads = shape.user_reads && matches!(target, Target::MarkedThread(_));
            let options = Options { target, start, pinned: set.pinned, user_reads };
            let group = Group::open(set.events.iter().map(|event| event.code), options)?;
            sets.push(OpenSet { group, slots });
        }
        Ok(Self { sets, slots: schedule.layout.slots() })
    }

    pub fn enable(&self) -> Result<(), Problem> {
        self.sets.iter().try_for_each(|set| set.group.enable())
    }

    /// Reads the counts since the start, in the schedule's layout.
    pub fn read(&self) -> Result<Vec<u64>, Problem> {
        let mut counts = vec![0; self.slots];
        for OpenSet { group, slots } in &self.sets {
            group.read(&mut counts[slots.clone()])?;
        }
        Ok(counts)
    }

    /// The file descriptor of each event, in the order of the slots.
    pub fn descriptors(&self) -> Vec<RawFd> {
        self.sets.iter().flat_map(|set| set.group.descriptors()).collect()
    }
}

/// The CPU time of a target as perf events measure it. It occupies no hardware counter.
pub struct CpuClock(Group);

impl CpuClock {
    pub fn open_at_exec(target: Target<'_>) -> Result<Self, Problem> {
        let code = EventCode {
            pmu_type: perf::PERF_TYPE_SOFTWARE,
            config: [perf::PERF_COUNT_SW_DUMMY.into(), 0, 0],
            exclude_kernel: true,
            ..EventCode::default()
        };
        Group::open([code], Options { start: Start::AtExec, ..Options::of(target) }).map(Self)
    }

    pub fn read(&self) -> Option<Duration> {
        self.0.read_single().map(|reading| Duration::from_nanos(reading.enabled_ns))
    }
}
