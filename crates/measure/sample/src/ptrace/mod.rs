//! Samples with `ptrace`, where `perf_event_open` is refused. Each running thread is stopped for a
//! moment and detached at once, so the program is not traced between samples.

mod procfs;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::{Duration, Instant};

use eaves_profile::{SamplingMethod, ThreadState};
use eaves_sys::os::Task;

use self::procfs::{CpuTime, Runnable};
use crate::collector::Collector;
use crate::context::ContextCollector;
use crate::detail::Detail;
use crate::history::{self, History, TimedSample};
use crate::location::Location;
use crate::maps::Maps;
use crate::reconcile::RawSamples;
use crate::stacks::{Registers, Space, StackReader};
use crate::states::{Outside, StateTimes};
use crate::stops::{STOP_TIMEOUT, Stop, Stops};

const MIN_PAUSE: Duration = Duration::from_micros(1500);
/// The pause between rounds is at least this long per stopped thread, which bounds the overhead.
const PAUSE_PER_THREAD: Duration = Duration::from_micros(200);
/// How often the mappings and the list of threads are read again, even if no thread has started.
const RESCAN_INTERVAL: Duration = Duration::from_millis(30);
/// A thread may run for a round after its last sample. A thread that is sampled only once also
/// represents similar ones that lived between two rounds, or ended before they could be stopped.
const TAIL_ROUNDS: f64 = 2.0;
/// A thread with less CPU time is young. Finding and stopping a thread takes a part of this time, so
/// samples seldom fall at its start.
const YOUNG_SECONDS: f64 = 200e-6;
const MIN_SAMPLE_SECONDS: f64 = 1e-6;

pub struct PtraceSampler {
    root: u32,
    last_round: Instant,
    next_scan: Instant,
    newest_id: Option<u32>,
    /// The live threads, by thread id.
    threads: HashMap<u32, Thread>,
    maps: HashMap<u32, Maps>,
    stops: Option<Stops>,
    /// This is `None` unless stacks are taken.
    context: Option<ContextCollector>,
    states: StateTimes,
    round_seconds: f64,
    /// The threads that were runnable in this round, by CPU.
    runnable: BTreeMap<u32, Vec<u32>>,
    /// The sum of [`Thread::biased_seconds`] over the threads that have ended.
    ended_biased_seconds: f64,
    refusal: Option<io::Error>,
    has_stopped_any: bool,
    is_paused: bool,
    collector: Collector,
}

#[derive(Clone, Copy)]
struct Thread {
    task: Task,
    now: Runnable,
    /// Its count of page faults at its last sample.
    page_faults: u64,
    /// Its CPU time outside pauses at its last sample.
    cpu_seconds: Option<f64>,
    /// The time of all its samples, including those in the kernel.
    sampled_seconds: f64,
    /// Whether it has had one sample only, and was young then.
    was_only_sampled_young: bool,
    /// Its CPU time while sampling was paused. During a pause, this is all its other CPU time.
    paused: CpuTime,
    /// Its time of waiting for a CPU at its last sample.
    wait_nanoseconds: Option<u64>,
}

impl Thread {
    /// The sampled time that may not be typical of the thread's work.
    fn biased_seconds(&self) -> f64 {
        if self.was_only_sampled_young { self.sampled_seconds } else { 0.0 }
    }
}

impl PtraceSampler {
    pub fn new(root: u32, detail: Detail) -> Self {
        let now = Instant::now();
        Self {
            root,
            last_round: now,
            next_scan: now,
            newest_id: None,
            threads: HashMap::new(),
            maps: HashMap::new(),
            stops: Some(Stops::new(root)),
            context: (detail != Detail::Places).then(|| ContextCollector::new(root)),
            states: StateTimes::default(),
            round_seconds: 0.0,
            runnable: BTreeMap::new(),
            ended_biased_seconds: 0.0,
            refusal: None,
            has_stopped_any: false,
            is_paused: false,
            collector: Collector::default(),
        }
    }

    /// Pauses sampling, or resumes it.
    pub fn toggle(&mut self) {
        self.release(RESCAN_INTERVAL);
        self.context.iter_mut().for_each(|it| it.sleepers.flush(&mut it.reader));
        self.next_scan = Instant::now();
        self.scan();
        for thread in self.threads.values_mut() {
            thread.wait_nanoseconds = None;
            thread.paused = CpuTime::of(thread.task).unwrap_or_default().without(thread.paused);
        }
        (self.is_paused, self.last_round) = (!self.is_paused, Instant::now());
    }

    /// It reads the mappings again if they lack the address.
    pub fn stack_reader(
        &mut self,
        pid: u32,
        address: u64,
    ) -> Option<(&mut StackReader, Space<'_>)> {
        if self.maps.get(&pid).and_then(|it| it.location(address)).is_none() {
            let text = procfs::maps(Task { pid, tid: pid })?;
            self.maps.insert(pid, Maps::parse(&text, &mut self.collector.files));
        }
        let space = Space { maps: self.maps.get(&pid)?, files: &self.collector.files };
        Some((&mut self.context.as_mut()?.reader, space))
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.collector.history
    }

    pub fn poll(&mut self) -> Duration {
        self.release(Duration::ZERO);
        if self.is_paused {
            return if self.stops.as_ref().is_some_and(Stops::is_busy) {
                MIN_PAUSE
            } else {
                RESCAN_INTERVAL
            };
        }
        self.scan();
        let begun = Instant::now();
        self.round_seconds = (begun - std::mem::replace(&mut self.last_round, begun)).as_secs_f64();
        // All states are read before any thread is stopped, since a stop changes what the others do.
        self.runnable.clear();
        let mut asleep = Vec::new();
        for (&tid, thread) in &mut self.threads {
            let Some(now) = procfs::runnable(thread.task) else {
                asleep.push(thread.task);
                continue;
            };
            thread.now = now;
            self.runnable.entry(now.cpu).or_default().push(tid);
        }
        let runnable: Vec<u32> = self.runnable.values().flatten().copied().collect();
        for &tid in &runnable {
            match self.stops.as_mut().map_or(Ok(()), |stops| stops.interrupt(tid)) {
                Ok(()) => {}
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(error) => self.refusal = Some(error),
            }
            self.release(STOP_TIMEOUT);
        }
        self.add_sleepers(asleep);
        MIN_PAUSE.max(PAUSE_PER_THREAD * runnable.len() as u32).min(RESCAN_INTERVAL)
    }

    pub fn finish(mut self) -> io::Result<RawSamples> {
        self.release(RESCAN_INTERVAL);
        let context = self.context.map(|it| it.finish(self.states, &self.collector.files));
        match self.refusal.filter(|_| !self.has_stopped_any) {
            Some(refusal) => Err(refusal),
            None => Ok(RawSamples {
                method: SamplingMethod::Ptrace,
                collector: self.collector,
                unsampled: None,
                biased_seconds: self.ended_biased_seconds
                    + self.threads.values().map(Thread::biased_seconds).sum::<f64>(),
                lost_seconds: 0.0,
                on_cpu_seconds: 0.0,
                sampling_share: 0.0,
                preempted_seconds: self.stops.map_or(0.0, |it| it.held_seconds),
                context: context.unwrap_or_default(),
            }),
        }
    }

    /// Samples the threads that have stopped, and detaches from them.
    fn release(&mut self, timeout: Duration) {
        if let Some(mut stops) = self.stops.take() {
            stops.collect(timeout, |stop| _ = self.sample(&stop));
            self.stops = Some(stops);
        }
    }

    fn add_sleepers(&mut self, mut asleep: Vec<Task>) {
        let Some(context) = &mut self.context else { return };
        let (time, files) = (history::now(), &mut self.collector.files);
        asleep.retain(|task| !task.has_ended());
        for &task in &asleep {
            self.states.add(
                task,
                Outside::Asleep,
                time - self.round_seconds..time,
                self.round_seconds,
            );
            self.maps
                .entry(task.pid)
                .or_insert_with(|| Maps::parse(&procfs::maps(task).unwrap_or_default(), files));
        }
        context.sleepers.poll(asleep.into_iter(), &mut context.reader, &self.maps, files);
    }

    fn sample(&mut self, stop: &Stop<'_>) -> Option<()> {
        self.has_stopped_any = true;
        let tid = stop.tid;
        let thread = self.threads.get_mut(&tid)?;
        let (task, Runnable { cpu, page_faults }) = (thread.task, thread.now);
        let has_faulted = std::mem::replace(&mut thread.page_faults, page_faults) != page_faults;
        let state = stop.state(|| has_faulted);
        // A short-lived thread may be gone as soon as it is detached.
        let cpu_time = CpuTime::of(task).map(|time| time.without(thread.paused));
        let cpu_seconds = cpu_time.and_then(CpuTime::seconds);
        let Collector { files, history, .. } = &mut self.collector;
        let mut locate = |address| {
            let known = self.maps.get(&task.pid).and_then(|maps| maps.location(address));
            let location = known.or_else(|| {
                let maps = Maps::parse(&procfs::maps(task)?, files);
                self.maps.entry(task.pid).insert_entry(maps).get().location(address)
            });
            location.unwrap_or(Location::Generated { address })
        };
        let place = history.place(Registers::of_thread(stop.registers).pc, &mut locate);
        let (is_in_detour, time) =
            (history.is_in_detour(Registers::of_thread(stop.registers).pc), history::now());
        let span = time - self.round_seconds..time;
        if let (Some(context), Some(maps)) = (&mut self.context, self.maps.get(&task.pid))
            && !self.is_paused
            && !is_in_detour
        {
            let space = Space { maps, files };
            context.add_stop(task, stop, state, span.clone(), space);
            if place.1.is_generated() {
                context.note_generated_code(task.pid, space);
            }
        }

        // Other programs may have had any part of the round.
        let earlier = std::mem::replace(&mut thread.cpu_seconds, cpu_seconds);
        let share_of_round =
            self.round_seconds / self.runnable.get(&cpu).map_or(1, Vec::len) as f64;
        let ran = cpu_seconds.zip(earlier).map(|(now, earlier)| now - earlier);
        let seconds = ran.map_or(share_of_round, |ran| ran.max(MIN_SAMPLE_SECONDS));
        thread.was_only_sampled_young =
            thread.sampled_seconds == 0.0 && cpu_seconds.is_some_and(|age| age < YOUNG_SECONDS);
        thread.sampled_seconds += seconds;
        if self.context.is_some() && !self.is_paused {
            let waited = task.schedstat().map(|times| times.wait_ns);
            let earlier = std::mem::replace(&mut thread.wait_nanoseconds, waited);
            let waited =
                waited.zip(earlier).map_or(0, |(now, earlier)| now.saturating_sub(earlier));
            self.states.add(task, Outside::Preempted, span.clone(), waited as f64 * 1e-9);
            self.states.add(
                task,
                Outside::Kernel,
                span,
                if state == ThreadState::User { 0.0 } else { seconds },
            );
        }
        if state == ThreadState::User && !self.is_paused {
            let (address, location) = place;
            let others = self.runnable.iter().filter(|&(&other, _)| other != cpu);
            let sample = TimedSample {
                time,
                in_parallel: 1.0,
                seconds,
                pid: task.pid,
                tid,
                address,
                location,
            };
            self.collector.add(sample, cpu, others.map(|(_, threads)| threads[0]));
        }
        let collected = self.collector.threads.get_mut(&tid)?;
        // A thread that waits for a CPU is mostly found in a system call, so prefer the kernel's split.
        let user_share = cpu_time
            .and_then(CpuTime::user_share)
            .unwrap_or(collected.seconds() / thread.sampled_seconds);
        collected.scale = cpu_seconds.map(|seconds| user_share * seconds / collected.seconds());
        collected.tail_seconds = TAIL_ROUNDS * self.round_seconds;
        collected.is_representative = thread.sampled_seconds <= collected.tail_seconds;
        Some(())
    }

    /// Updates the list of threads, if one may have started or the rescan is due.
    fn scan(&mut self) {
        let (newest_id, is_due) = (procfs::newest_id(), self.next_scan <= Instant::now());
        if is_due {
            self.context
                .iter_mut()
                .for_each(|it| it.note_runtimes(&self.maps, &self.collector.files));
            self.maps.clear();
            self.next_scan = Instant::now() + RESCAN_INTERVAL;
        }
        if std::mem::replace(&mut self.newest_id, newest_id) == newest_id && !is_due {
            return;
        }
        let mut old = std::mem::take(&mut self.threads);
        for task in eaves_launch::threads_below([self.root]) {
            let new = Thread {
                task,
                now: Runnable::default(),
                page_faults: 0,
                cpu_seconds: None,
                sampled_seconds: 0.0,
                was_only_sampled_young: false,
                paused: CpuTime::default(),
                wait_nanoseconds: None,
            };
            self.threads.insert(task.tid, old.get(&task.tid).copied().unwrap_or(new));
        }
        old.retain(|tid, _| !self.threads.contains_key(tid));
        self.ended_biased_seconds += old.values().map(Thread::biased_seconds).sum::<f64>();
    }
}
