//! Replays the kernel's records in time order, to track which thread is on each CPU and what is mapped.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use eaves_profile::SamplingMethod;
use eaves_sys::os::Task;

use super::absence::Absences;
use super::pauses::Pauses;
use super::records::{Event, Record};
use crate::collector::Collector;
use crate::context::ContextCollector;
use crate::history::TimedSample;
use crate::location::Location;
use crate::maps::Maps;
use crate::reconcile::{BRIEF_SECONDS, RawSamples, UnsampledThreads};
use crate::stacks::Space;
use crate::states::Outside;

/// The shortest sampling period. Both periods are prime, so that they do not alias with the program's own.
pub const PERIOD_NANOSECONDS: u64 = 499_979;
/// The period of a second timer, for brief threads. A thread's timer starts with the thread, so the
/// usual period would sample such threads at the same few points of their work, or never.
pub const SHORT_PERIOD_NANOSECONDS: u64 = 41_011;
/// Once the short-period timer has this many samples, they replace the usual ones in brief threads.
const MIN_SHORT_SAMPLES: u64 = 100;
/// A thread with fewer periods of CPU time than this may have no sample.
const PERIODS_FOR_A_SAMPLE: f64 = 2.0;
/// With fewer periods than this, a thread's samples favour some parts of its work.
const PERIODS_FOR_NO_BIAS: f64 = 8.0;

#[derive(Default)]
pub struct Tracker {
    pub period_nanoseconds: u64,
    pub collector: Collector,
    /// The short-period timer's samples of brief threads.
    short: Collector,
    /// The CPU time of each brief thread that has ended.
    brief: HashMap<u32, f64>,
    /// The total CPU time of those threads.
    pub brief_seconds: f64,
    pub on_cpu_seconds: f64,
    pub maps: HashMap<u32, Maps>,
    /// The thread that is on each CPU.
    running: BTreeMap<u32, Running>,
    /// The time of each CPU's last record.
    last_record_time: HashMap<u32, u64>,
    /// The unthrottled CPU time of each thread that has not ended.
    live_seconds: HashMap<u32, f64>,
    lost_seconds: f64,
    pub pauses: Pauses,
    /// The live threads that have started a process.
    pub parents: BTreeSet<Task>,
    pub absences: Absences,
    /// The processes that have had samples in generated code since this was last emptied.
    pub in_generated_code: BTreeSet<u32>,
}

struct Running {
    task: Task,
    /// The moment up to which its CPU time has been added.
    since: u64,
    is_throttled: bool,
    last_location: Option<Location>,
    /// When the period of its next sample began.
    period_start: u64,
    /// Whether its last sample came at the end of the first period. No sample is taken in the
    /// kernel, so a late one shows that it spent time there.
    was_prompt: bool,
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 * 1e-9
}

impl Tracker {
    pub fn apply(&mut self, Record { time, cpu, pid, tid, event }: Record) {
        let previous = self.last_record_time.insert(cpu, time).unwrap_or(time);
        if event == Event::Lost {
            self.lost_seconds += self.pauses.unpaused_seconds(previous, time);
            self.running.remove(&cpu);
        }
        // Every record shows its thread to be running, even if its context switch was not seen.
        let new = Running {
            task: Task { pid, tid },
            since: time,
            is_throttled: false,
            last_location: None,
            period_start: time,
            was_prompt: false,
        };
        let mut running = self.running.remove(&cpu).filter(|it| it.task.tid == tid).unwrap_or(new);
        let since = std::mem::replace(&mut running.since, time);
        let unthrottled = if running.is_throttled { time } else { since };
        self.absences.apply(running.task, cpu, unthrottled..time, &event, &self.pauses);
        let ran = self.pauses.unpaused_seconds(since, time);
        self.on_cpu_seconds += ran;
        let throttled = running.last_location.filter(|_| running.is_throttled);
        match throttled.and_then(|location| self.collector.sums.get_mut(&(location, tid))) {
            Some(sum) => {
                sum.throttled_seconds += ran;
                sum.throttled_user_seconds += if running.was_prompt { ran } else { 0.0 };
            }
            None => *self.live_seconds.entry(tid).or_default() += ran,
        }
        match event {
            Event::Map(mapping) => self.maps.entry(pid).or_default().add(mapping),
            Event::Exec => _ = self.maps.remove(&pid),
            Event::Fork { child } => {
                self.parents.insert(running.task);
                let inherited = self.maps.get(&pid).cloned().unwrap_or_default();
                self.maps.insert(child, inherited);
            }
            Event::Sample { address, nanoseconds } => {
                let (address, location) = self.collector.history.place(address, |address| {
                    let location = self.maps.get(&pid).and_then(|maps| maps.location(address));
                    location.unwrap_or(Location::Generated { address })
                });
                let sample = TimedSample {
                    in_parallel: 1.0,
                    time: seconds(time),
                    seconds: seconds(nanoseconds),
                    pid,
                    tid,
                    address,
                    location,
                };
                let others = self.running.values().map(|it| it.task.tid);
                let is_paused = self.pauses.contain(time);
                self.in_generated_code
                    .extend((location.is_generated() && !is_paused).then_some(pid));
                if is_paused {
                    if !location.is_generated() && nanoseconds != SHORT_PERIOD_NANOSECONDS {
                        self.collector.in_pauses.add(sample);
                    }
                } else if nanoseconds != SHORT_PERIOD_NANOSECONDS {
                    let start = std::mem::replace(&mut running.period_start, time);
                    running.was_prompt = time.saturating_sub(start) < nanoseconds * 3 / 2;
                    running.last_location = Some(location);
                    self.collector.add(sample, cpu, others);
                } else if self.live_seconds.get(&tid).is_some_and(|&on_cpu| on_cpu < BRIEF_SECONDS)
                {
                    self.short.add(sample, cpu, others);
                }
            }
            Event::Throttle => running.is_throttled = true,
            Event::Unthrottle => (running.is_throttled, running.period_start) = (false, time),
            Event::SwitchIn | Event::Lost => {}
            Event::SwitchOut { .. } => return,
            Event::Exit => {
                self.parents.remove(&running.task);
                return self.end(tid);
            }
        }
        self.running.insert(cpu, running);
    }

    pub fn space(&self, pid: u32) -> Option<Space<'_>> {
        Some(Space { maps: self.maps.get(&pid)?, files: &self.collector.files })
    }

    /// Leaves out the sleep of a thread that eaves has stopped within a span.
    pub fn note_stop(&mut self, task: Task, span: std::ops::Range<f64>) {
        let [start, end] = [span.start, span.end].map(|seconds| (seconds * 1e9) as u64);
        self.absences.note_stop(task, start..end);
    }

    /// The threads that are on a CPU, each with the time of its last record.
    pub fn running(&self) -> impl Iterator<Item = (Task, f64)> {
        self.running.values().filter(|it| !it.is_throttled).map(|it| (it.task, seconds(it.since)))
    }

    fn end(&mut self, tid: u32) {
        let on_cpu = self.live_seconds.remove(&tid).unwrap_or(0.0);
        if on_cpu < BRIEF_SECONDS {
            *self.brief.entry(tid).or_default() += on_cpu;
            self.brief_seconds += on_cpu;
        }
        // Its timer on each CPU has run for part of a period. Any further time was spent in the kernel.
        if let Some(thread) = self.collector.threads.get_mut(&tid) {
            let limit = seconds(self.period_nanoseconds) * thread.seconds_by_cpu.len() as f64;
            thread.tail_seconds += (on_cpu - thread.seconds()).clamp(0.0, limit);
        }
    }

    pub fn finish(mut self, time: u64, context: Option<ContextCollector>) -> RawSamples {
        let states = std::mem::take(&mut self.absences).finish(time, &self.pauses);
        let preempted = states.iter().filter(|(_, state, ..)| *state == Outside::Preempted);
        let preempted_seconds = preempted.map(|(.., seconds)| seconds).sum();
        let context = context.map(|it| it.finish(states, &self.collector.files));
        self.live_seconds
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|tid| self.end(tid));
        let Self { mut collector, mut short, brief, .. } = self;
        short.retain(|tid| brief.contains_key(&tid));
        let samples: u64 = short.sums.values().map(|sum| sum.time.samples).sum();
        let mut period = seconds(self.period_nanoseconds);
        if samples >= MIN_SHORT_SAMPLES {
            period = seconds(SHORT_PERIOD_NANOSECONDS);
            collector.retain(|tid| !brief.contains_key(&tid));
            collector.sums.extend(short.sums);
            collector.threads.extend(short.threads);
        }
        let (mut unsampled, mut biased_seconds) = (UnsampledThreads::default(), 0.0);
        for (tid, &on_cpu) in &brief {
            let thread = collector.threads.get_mut(tid);
            let own = thread.map_or(0.0, |thread| {
                thread.is_representative = true;
                thread.seconds() + thread.tail_seconds
            });
            unsampled.seconds += (on_cpu - own).max(0.0);
            let is_too_short = own == 0.0 && on_cpu < PERIODS_FOR_A_SAMPLE * period;
            unsampled.too_short_seconds += if is_too_short { on_cpu } else { 0.0 };
            biased_seconds += if on_cpu < PERIODS_FOR_NO_BIAS * period { on_cpu } else { 0.0 };
        }
        RawSamples {
            method: SamplingMethod::Timer,
            collector,
            unsampled: Some(unsampled),
            biased_seconds,
            lost_seconds: self.lost_seconds,
            on_cpu_seconds: self.on_cpu_seconds,
            sampling_share: 0.0,
            preempted_seconds,
            context: context.unwrap_or_default(),
        }
    }
}
