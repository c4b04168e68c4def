//! Holds the counters of a program's threads. Each thread has one set, which serves both its
//! regions and its whole run, because a second set would be multiplexed with the first.

use std::collections::HashMap;

use eaves_pmu::{Counters, Schedule, Start, Target};
use eaves_result::Problem;
use eaves_sys::os::Task;

/// One thread's counts from its start.
#[derive(Clone)]
pub struct ThreadCounts {
    pub pid: u32,
    pub tid: u32,
    pub counts: Result<Vec<u64>, &'static Problem>,
}

struct OpenCounters {
    task: Task,
    start_time: Option<u64>,
    counters: Result<Counters, Problem>,
}

pub struct ThreadCounters {
    schedule: Schedule,
    target: fn(u32) -> Target<'static>,
    /// The keys are tids.
    open: HashMap<u32, OpenCounters>,
    ended: Vec<ThreadCounts>,
    /// The number of open entries at which ended threads are next looked for.
    next_sweep: usize,
}

impl OpenCounters {
    fn read(&self) -> ThreadCounts {
        let counts = self
            .counters
            .as_ref()
            .map_err(|problem| problem.clone().intern())
            .and_then(|it| it.read().map_err(|why| why.clone().intern()));
        ThreadCounts { pid: self.task.pid, tid: self.task.tid, counts }
    }
}

impl ThreadCounters {
    pub fn new(schedule: Schedule, target: fn(u32) -> Target<'static>) -> Self {
        Self { schedule, target, open: HashMap::new(), ended: Vec::new(), next_sweep: 0 }
    }

    /// Opens a thread's counters. A thread that asks again after an `exec` gets the ones that it
    /// has.
    pub fn of(&mut self, task: Task, start: Start) -> Option<&Counters> {
        let start_time = task.start_time();
        let reused = self.open.get(&task.tid).is_some_and(|open| open.start_time != start_time);
        if reused || self.open.len() >= self.next_sweep {
            let ended = self.open.extract_if(|_, open| open.task.start_time() != open.start_time);
            self.ended.extend(ended.map(|(_, open)| open.read()));
            self.next_sweep = 16 + self.open.len() * 3 / 2;
        }
        let open = || {
            let counters = Counters::open(&self.schedule, (self.target)(task.tid), start);
            let started = |it: Counters| {
                if start == Start::Later { it.enable().map(|()| it) } else { Ok(it) }
            };
            OpenCounters { task, start_time, counters: counters.and_then(started) }
        };
        self.open.entry(task.tid).or_insert_with(open).counters.as_ref().ok()
    }

    /// An upper bound on the descriptors that a process's threads hold.
    pub fn descriptors_of(&self, pid: u32) -> usize {
        let threads = self.open.values().filter(|open| open.task.pid == pid).count();
        threads * self.schedule.sets.len() + self.schedule.layout.slots()
    }

    /// Threads that had the same tid come in the order in which they lived.
    pub fn read(&self) -> Vec<ThreadCounts> {
        self.ended.iter().cloned().chain(self.open.values().map(OpenCounters::read)).collect()
    }
}
