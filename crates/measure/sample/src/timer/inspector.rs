//! Takes stacks beside the timer's samples.
//!
//! The kernel copies the top of a stack for a second timer, which disturbs nothing. A thread is stopped
//! only if that is not enough: in Python, with large frames, or while it spends time in the kernel.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use eaves_profile::ThreadState;
use eaves_sys::os::Task;

use super::records::{self, StackCopy};
use super::ring::{Ring, Start};
use super::tracker::Tracker;
use crate::context::ContextCollector;
use crate::history::now;
use crate::stacks::{Lack, Space, StackSample};
use crate::stops::{STOP_TIMEOUT, Stop, Stops};

/// Beyond this many stacks in one poll, the other rings wait for the next.
const MAX_COPIES: usize = 32;
/// Up to this many processes each have their own time for stops.
const MAX_PROCESSES: usize = 10;
/// The time for stops that can be saved up for a short phase.
const MAX_CREDIT_SECONDS: f64 = 0.003;
const STOP_INTERVAL: Duration = Duration::from_millis(2);
const BUSY_INTERVAL: Duration = Duration::from_micros(200);
/// A thread is stopped while it spends this share of the recent time in the kernel.
const MIN_KERNEL_SHARE: f64 = 0.03;
const RECENT_SECONDS: f64 = 0.1;
/// How long a thread is stopped after a copy of its stack was not enough.
const LACK_SECONDS: f64 = 0.5;
/// Stops are given up after this many refusals, unless one has succeeded.
const MAX_REFUSALS: u32 = 3;

pub struct Inspector {
    pub context: ContextCollector,
    rings: Vec<Ring>,
    pub period_nanoseconds: u64,
    /// Copies wait for one poll, as the mappings that they need do.
    copies: Vec<StackCopy>,
    stops: Stops,
    threads: HashMap<Task, Needs>,
    /// The threads to choose from for the next stops, and the number of their processes.
    wanted: Vec<Task>,
    processes: usize,
    /// The share of each process's time that stops may take.
    stop_share: f64,
    credit_seconds: f64,
    last_poll: f64,
    /// The number of refused stops, or `None` once one has succeeded.
    refusals: Option<u32>,
}

#[derive(Default)]
struct Needs {
    /// What the latest copy lacked, and when.
    lack: Option<(Lack, f64)>,
    /// Its time in the kernel, which fades.
    kernel_seconds: f64,
    page_faults: Option<u64>,
    /// The stops that should have found it in a page fault, given its time in the kernel, and those that did.
    expected_faults: f64,
    found_faults: f64,
}

impl Needs {
    /// A stop takes microseconds to arrive, in which a thread that faults often enters the kernel. So faults
    /// are kept only as far as the time in the kernel, less that in system calls, has room for them.
    fn corrected(&mut self, state: ThreadState) -> ThreadState {
        const LEAST_KEPT: f64 = 0.3;
        self.expected_faults += (self.kernel_seconds / RECENT_SECONDS).min(1.0);
        match state {
            ThreadState::Kernel(_) => self.expected_faults -= 1.0,
            ThreadState::PageFault => self.found_faults += 1.0,
            _ => {}
        }
        let kept = ((self.expected_faults + 3.0) / self.found_faults).max(LEAST_KEPT);
        if state == ThreadState::PageFault && fastrand::f64() > kept {
            ThreadState::User
        } else {
            state
        }
    }
}

impl Inspector {
    pub fn open(
        pid: u32,
        cpus: &[u32],
        period_nanoseconds: u64,
        start: Start,
        stop_share: f64,
    ) -> Self {
        let rings = cpus.iter().map(|&cpu| Ring::for_stacks(pid, cpu, period_nanoseconds, start));
        // Without enough locked memory, all stacks come from stops.
        let rings = rings.collect::<Result<Vec<_>, _>>().unwrap_or_default();
        Self {
            context: ContextCollector::new(pid),
            rings,
            period_nanoseconds,
            copies: Vec::new(),
            stops: Stops::new(pid),
            threads: HashMap::new(),
            wanted: Vec::new(),
            processes: 1,
            stop_share,
            credit_seconds: MAX_CREDIT_SECONDS,
            last_poll: now(),
            refusals: Some(0),
        }
    }

    pub fn rings(&self) -> &[Ring] {
        &self.rings
    }

    /// Returns the time after which it wants to be called again, if that is soon.
    pub fn poll(&mut self, tracker: &mut Tracker) -> Option<Duration> {
        self.collect_stops(Duration::ZERO, tracker);
        self.read_copies(tracker);
        let (time, in_kernel) = (now(), self.kernel_seconds(tracker));
        let elapsed = time - std::mem::replace(&mut self.last_poll, time);
        for pid in std::mem::take(&mut tracker.in_generated_code) {
            tracker
                .space(pid)
                .into_iter()
                .for_each(|space| self.context.note_generated_code(pid, space));
        }
        if tracker.pauses.contain(u64::MAX) {
            return self.stops.is_busy().then_some(BUSY_INTERVAL);
        }
        let ContextCollector { sleepers, reader, .. } = &mut self.context;
        let likely = tracker.absences.likely_sleepers();
        sleepers.poll(likely, reader, &tracker.maps, &tracker.collector.files);
        self.update_needs(tracker, in_kernel, time, elapsed);
        self.wanted = self.threads.keys().copied().filter(|&task| self.wants_stop(task)).collect();
        self.processes = self
            .wanted
            .iter()
            .map(|task| task.pid)
            .collect::<HashSet<_>>()
            .len()
            .clamp(1, MAX_PROCESSES);
        let share = self.stop_share * self.processes as f64;
        self.credit_seconds = (self.credit_seconds + share * elapsed).min(MAX_CREDIT_SECONDS);
        let pause = (!self.wanted.is_empty()).then_some(STOP_INTERVAL);
        let until_credit = Duration::from_secs_f64((-self.credit_seconds / share).max(0.0));
        // The pause varies, so that stops do not fall into step with the program.
        let pause = pause.map(|it| it.max(until_credit).mul_f64(0.75 + fastrand::f64() / 2.0));
        if self.stops.is_busy() { Some(BUSY_INTERVAL) } else { pause }
    }

    /// Lets go of all threads, before a pause.
    pub fn rest(&mut self, tracker: &mut Tracker) {
        self.wanted.clear();
        self.collect_stops(10 * STOP_TIMEOUT, tracker);
        self.context.sleepers.flush(&mut self.context.reader);
    }

    pub fn finish(mut self, tracker: &mut Tracker) -> ContextCollector {
        self.stops.collect(60 * STOP_TIMEOUT, |_| {});
        (0..2).for_each(|_| self.read_copies(tracker));
        self.context.processes.sampled.append(&mut tracker.in_generated_code);
        self.context.note_runtimes(&tracker.maps, &tracker.collector.files);
        self.context
    }

    /// Each thread's time in the kernel since the last poll. One in a long call has no records at all.
    fn kernel_seconds(&self, tracker: &mut Tracker) -> HashMap<Task, f64> {
        let mut seconds = std::mem::take(&mut tracker.absences.new_kernel_seconds);
        let silent_since = self.last_poll - 3e-9 * tracker.period_nanoseconds as f64;
        for (task, _) in tracker.running().filter(|&(_, last_record)| last_record < silent_since) {
            *seconds.entry(task).or_default() += now() - self.last_poll;
        }
        seconds
    }

    fn update_needs(
        &mut self,
        tracker: &Tracker,
        in_kernel: HashMap<Task, f64>,
        time: f64,
        elapsed: f64,
    ) {
        self.threads.retain(|task, needs| {
            needs.kernel_seconds *= (-elapsed / RECENT_SECONDS).exp();
            needs.lack.take_if(|&mut (_, seen)| time > seen + LACK_SECONDS);
            tracker.absences.is_alive(*task)
        });
        for (task, seconds) in in_kernel {
            self.threads.entry(task).or_default().kernel_seconds += seconds;
        }
        for (task, _) in tracker.running().filter(|_| self.rings.is_empty()) {
            self.threads.entry(task).or_default().lack.get_or_insert((Lack::OuterFrames, time));
        }
    }

    /// Python repeats a call that a stop has interrupted. For other programs eaves does, which it cannot
    /// on AArch64.
    fn may_stop(&self, lack: Option<Lack>) -> bool {
        self.refusals < Some(MAX_REFUSALS)
            && (cfg!(target_arch = "x86_64") || lack == Some(Lack::PythonFrames))
    }

    fn lack_of(&self, task: Task) -> Option<Lack> {
        Some(self.threads.get(&task)?.lack?.0)
    }

    fn wants_stop(&self, task: Task) -> bool {
        let is_in_kernel = self.threads[&task].kernel_seconds >= MIN_KERNEL_SHARE * RECENT_SECONDS;
        (is_in_kernel || self.lack_of(task).is_some()) && self.may_stop(self.lack_of(task))
    }

    /// This comes first in a poll. If eaves has taken one thread's CPU, the others soon only wait for that.
    pub fn stop_some(&mut self, tracker: &mut Tracker) {
        let mut wanted = std::mem::take(&mut self.wanted);
        fastrand::shuffle(&mut wanted);
        // Python's lines tell where the workers' stacks belong too, so they mostly come first.
        if fastrand::u8(..4) != 0 {
            wanted.sort_by_key(|&task| self.lack_of(task) != Some(Lack::PythonFrames));
        }
        let mut stopped = 0;
        // A stop lasts until the next poll if it begins in a long call, and that call may be a `fork`.
        let may_wake = |task, tracker: &Tracker| {
            (tracker.parents.contains(&task) || !eaves_launch::children_of(task).is_empty())
                && crate::children::ignores_children_among_threads(task)
        };
        for task in wanted {
            if self.credit_seconds + self.saved_seconds() <= 0.0 || stopped == self.processes {
                return;
            }
            let is_python = self.lack_of(task) == Some(Lack::PythonFrames);
            if !task.is_running() || !is_python && may_wake(task, tracker) {
                continue;
            }
            let start = now();
            match self.stops.interrupt(task.tid) {
                Ok(()) => (self.refusals, stopped) = (None, stopped + 1),
                Err(_) if task.has_ended() => {}
                Err(_) => self.refusals = self.refusals.map(|count| count + 1),
            }
            self.collect_stops(STOP_TIMEOUT, tracker);
            // Opening a file for the first time is slow, and must not end the stops for long.
            self.credit_seconds -= (now() - start).min(STOP_TIMEOUT.as_secs_f64() / 2.0);
        }
    }

    /// The credit that the time since the last poll has added.
    fn saved_seconds(&self) -> f64 {
        self.stop_share * self.processes as f64 * (now() - self.last_poll)
    }

    fn collect_stops(&mut self, timeout: Duration, tracker: &mut Tracker) {
        self.stops.collect(timeout, |stop: Stop<'_>| {
            let Some((&task, needs)) =
                self.threads.iter_mut().find(|(task, _)| task.tid == stop.tid)
            else {
                return;
            };
            let start = now();
            let state = stop.state(|| {
                let faults = task.page_faults();
                std::mem::replace(&mut needs.page_faults, faults) != faults
            });
            let state = needs.corrected(state);
            let span = stop.since..start.max(stop.since + STOP_INTERVAL.as_secs_f64());
            if let Some(space) = tracker.space(task.pid) {
                self.context.add_stop(task, &stop, state, span, space);
            }
            tracker.note_stop(task, start..now());
        });
    }

    fn read_copies(&mut self, tracker: &Tracker) {
        for copy in std::mem::take(&mut self.copies) {
            if let Some(space) =
                tracker.space(copy.task.pid).filter(|_| !tracker.pauses.contain(copy.time))
            {
                self.add_copy(&copy, space, tracker);
            }
        }
        for _ in 0..self.rings.len() {
            if self.copies.len() < MAX_COPIES {
                self.rings.rotate_left(1);
                self.copies.extend(records::decode_stacks(&self.rings[0].take()));
            }
        }
    }

    fn add_copy(&mut self, copy: &StackCopy, space: Space<'_>, tracker: &Tracker) {
        let (task, time) = (copy.task, copy.time as f64 * 1e-9);
        let [for_python, for_others] = [Some(Lack::PythonFrames), None].map(|it| self.may_stop(it));
        let is_enough = |lack: Option<Lack>| {
            let needs = self.threads.entry(task).or_default();
            // A large frame beneath Python's must not hide that the thread needs those too.
            let known = needs.lack.map(|(lack, _)| lack).filter(|&it| it == Lack::PythonFrames);
            needs.lack = lack.map(|lack| (known.unwrap_or(lack), time)).or(needs.lack);
            // Keeping only the copies that are whole would favour the shallow stacks.
            needs.lack.is_none_or(
                |(lack, _)| !if lack == Lack::PythonFrames { for_python } else { for_others },
            )
        };
        // The code of a probe has moved the stack pointer.
        if tracker.collector.history.is_in_detour(copy.registers.pc) {
            return;
        }

        if let Some(stack) =
            self.context.reader.read_copy(copy.registers, &copy.bytes, space, is_enough)
        {
            let span = time..time + self.period_nanoseconds as f64 * 1e-9;
            self.context.reader.samples.add(StackSample::new(span, task, ThreadState::User, stack));
        }
    }
}
