//! Works out from the kernel's records when each thread was not in user space.
//!
//! Context switches give the time off the CPU. A user without privileges gets no samples in the kernel, so
//! the time there is that of the samples which are missing.

use std::collections::HashMap;
use std::ops::Range;

use eaves_sys::os::Task;

use super::pauses::Pauses;
use super::records::Event;
use crate::states::{Outside, StateTimes};

/// A thread that has slept within this many nanoseconds may be asleep again.
const RECENT_NANOSECONDS: u64 = 200_000_000;

#[derive(Default)]
pub struct Absences {
    period_nanoseconds: u64,
    times: StateTimes,
    threads: HashMap<Task, Thread>,
    latest: u64,
    /// Each thread's time in the kernel since this was last emptied.
    pub new_kernel_seconds: HashMap<Task, f64>,
}

#[derive(Default)]
struct Thread {
    /// Why it is off the CPU, and since when.
    off_cpu: Option<(Outside, u64)>,
    last_sleep: u64,
    /// Its time on each CPU since its last sample there. Each CPU has its own timer.
    unsampled_seconds: HashMap<u32, f64>,
    /// The spans in which eaves itself has stopped it, whose records are still to come.
    stops: Vec<Range<u64>>,
}

impl Absences {
    pub fn new(period_nanoseconds: u64) -> Self {
        Self { period_nanoseconds, ..Self::default() }
    }

    /// Adds a thread that existed before sampling began. It is asleep until it has a record.
    pub fn add_sleeper(&mut self, task: Task, time: u64) {
        self.threads.entry(task).or_default().off_cpu = Some((Outside::Asleep, time));
    }

    pub fn note_stop(&mut self, task: Task, span: Range<u64>) {
        self.threads.get_mut(&task).into_iter().for_each(|thread| thread.stops.push(span.clone()));
    }

    pub fn is_alive(&self, task: Task) -> bool {
        self.threads.contains_key(&task)
    }

    /// The records lag, so these are all threads that have been asleep lately, or have no record since.
    pub fn likely_sleepers(&self) -> impl Iterator<Item = Task> {
        let is_likely =
            |it: &Thread| it.off_cpu.is_some() || it.last_sleep + RECENT_NANOSECONDS > self.latest;
        self.threads.iter().filter(move |(_, thread)| is_likely(thread)).map(|(&task, _)| task)
    }

    /// Takes a thread's record. `ran` is its time on the CPU since its last one.
    pub fn apply(&mut self, task: Task, cpu: u32, ran: Range<u64>, event: &Event, pauses: &Pauses) {
        // The last records of a thread that has been reaped have no id.
        if *event == Event::Lost || task.tid as i32 <= 0 {
            return;
        }
        let (time, period) = (ran.end, self.period_nanoseconds as f64 * 1e-9);
        let thread = self.threads.entry(task).or_default();
        self.latest = time;
        if let Some((state, since)) = thread.off_cpu.take() {
            let is_own = thread.stops.iter().any(|stop| since <= stop.end && stop.start < time);
            thread.stops.retain(|stop| stop.end > time);
            for span in pauses.unpaused(since..time).filter(|_| !is_own) {
                thread.last_sleep = if state == Outside::Asleep { time } else { thread.last_sleep };
                self.times.add(task, state, span.clone(), span.end - span.start);
            }
        }
        let unsampled = thread.unsampled_seconds.entry(cpu).or_default();
        for span in pauses.unpaused(ran) {
            *unsampled += span.end - span.start;
            let missed = (*unsampled / period - 0.5).floor().max(0.0) * period;
            if missed > 0.0 {
                *unsampled -= missed;
                self.times.add(task, Outside::Kernel, span, missed);
                *self.new_kernel_seconds.entry(task).or_default() += missed;
            }
        }
        match *event {
            Event::Sample { nanoseconds, .. } if nanoseconds == self.period_nanoseconds => {
                *unsampled = 0.0
            }
            Event::SwitchOut { is_preempted: true } => {
                thread.off_cpu = Some((Outside::Preempted, time))
            }
            Event::SwitchOut { is_preempted: false } => {
                thread.off_cpu = Some((Outside::Asleep, time))
            }
            Event::Exit => _ = self.threads.remove(&task),
            _ => {}
        }
    }

    pub fn finish(mut self, time: u64, pauses: &Pauses) -> StateTimes {
        for task in Vec::from_iter(self.threads.keys().copied()) {
            self.apply(task, 0, time..time, &Event::Exit, pauses);
        }
        self.times
    }
}
