//! Sampling where `perf_event_open` is refused: each running thread is stopped for a moment with
//! `ptrace`, and let go at once. Between samples the program is not traced.

mod tasks;
mod tracee;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::{Duration, Instant};

use eaves_sys::os::Task;

use self::tasks::Runnable;
use self::tracee::{Activity, Stopped};
use crate::collector::{Collector, Sample};
use crate::maps::Maps;
use crate::{Method, Sampled, Spot};

const LEAST_PAUSE: Duration = Duration::from_micros(1500);
/// The pause is also this long for each thread that was stopped, which bounds the cost with many.
const PAUSE_PER_THREAD: Duration = Duration::from_micros(200);
/// How often mappings are read again, and the list of threads even if none seems to have started.
const RESCAN: Duration = Duration::from_millis(30);
/// For a thread to stop. One that takes longer is dealt with in a later round.
const PATIENCE: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(10);
/// A thread may run for a round after its last sample. One that is met only once also stands for
/// those like it that lived between two rounds, or ended before they could be stopped.
const TAIL_ROUNDS: f64 = 2.0;
/// Finding a thread and stopping it takes a part of this, so it is seldom met at its start.
const YOUNG_SECONDS: f64 = 200e-6;

pub struct Stopper {
    root: u32,
    last_round: Instant,
    next_scan: Instant,
    newest_id: Option<u32>,
    /// By thread id.
    threads: HashMap<u32, Thread>,
    maps: HashMap<u32, Maps>,
    /// Threads that have been told to stop.
    awaited: usize,
    round_seconds: f64,
    /// By CPU, the threads that wanted it in this round.
    runnable: BTreeMap<u32, Vec<u32>>,
    /// The threads whose only sample came while they were young, with the time that it stands for.
    young: HashMap<u32, f64>,
    refusal: Option<io::Error>,
    has_stopped_any: bool,
    collector: Collector,
}

#[derive(Clone, Copy)]
struct Thread {
    task: Task,
    now: Runnable,
    /// At its last sample.
    page_faults: u64,
    /// Of all its samples, those in the kernel too.
    sampled_seconds: f64,
}

impl Stopper {
    pub fn new(root: u32) -> Self {
        let now = Instant::now();
        Self {
            root,
            last_round: now,
            next_scan: now,
            newest_id: None,
            threads: HashMap::new(),
            maps: HashMap::new(),
            awaited: 0,
            round_seconds: 0.0,
            runnable: BTreeMap::new(),
            young: HashMap::new(),
            refusal: None,
            has_stopped_any: false,
            collector: Collector::default(),
        }
    }

    pub fn poll(&mut self) -> Duration {
        self.release(Duration::ZERO);
        self.scan();
        let begun = Instant::now();
        self.round_seconds = (begun - std::mem::replace(&mut self.last_round, begun)).as_secs_f64();
        // All are looked at before any is stopped, which would change what the others do.
        self.runnable.clear();
        for (&tid, thread) in &mut self.threads {
            let Some(now) = tasks::runnable(thread.task) else { continue };
            thread.now = now;
            self.runnable.entry(now.cpu).or_default().push(tid);
        }
        let runnable: Vec<u32> = self.runnable.values().flatten().copied().collect();
        for &tid in &runnable {
            match tracee::interrupt(tid) {
                Ok(()) => self.awaited += 1,
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(error) => self.refusal = Some(error),
            }
            self.release(PATIENCE);
        }
        LEAST_PAUSE.max(PAUSE_PER_THREAD * runnable.len() as u32).min(RESCAN)
    }

    pub fn finish(mut self) -> io::Result<Sampled> {
        self.release(RESCAN);
        match self.refusal.filter(|_| !self.has_stopped_any) {
            Some(refusal) => Err(refusal),
            None => Ok(Sampled {
                method: Method::Ptrace,
                collector: self.collector,
                unseen: None,
                uneven_seconds: self.young.values().sum(),
                lost_seconds: 0.0,
                on_cpu_seconds: 0.0,
            }),
        }
    }

    /// Samples the threads that have stopped, and lets them go.
    fn release(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while self.awaited != 0 {
            match tracee::next_event(self.root) {
                Some(stopped) => {
                    self.awaited -= 1;
                    stopped.map(|stopped| self.sample(stopped));
                }
                None if Instant::now() >= deadline => return,
                // It may need this very CPU in order to stop. Yielding would give a whole slice away.
                None => std::thread::sleep(NAP),
            }
        }
    }

    fn sample(&mut self, stopped: Stopped) -> Option<()> {
        self.has_stopped_any = true;
        let (tid, activity) = (stopped.tid, stopped.activity()?);
        let thread = self.threads.get_mut(&tid)?;
        let (task, Runnable { cpu, page_faults, user_share }) = (thread.task, thread.now);
        let has_faulted = std::mem::replace(&mut thread.page_faults, page_faults) != page_faults;
        let address = match activity {
            Activity::Repeating { .. } if has_faulted => None,
            Activity::Running { address } | Activity::Repeating { address } => Some(address),
            Activity::SystemCall => None,
        };
        // A short-lived thread may be gone as soon as it is let go.
        let cpu_seconds = tasks::cpu_seconds(task);
        let spot = address.map(|address| {
            let known = self.maps.get(&task.pid).and_then(|maps| maps.spot(address));
            known.or_else(|| {
                let maps = Maps::parse(&tasks::maps(task)?, &mut self.collector.files);
                self.maps.entry(task.pid).insert_entry(maps).get().spot(address)
            })
        });
        drop(stopped);

        let seconds = self.round_seconds / self.runnable.get(&cpu).map_or(1, Vec::len) as f64;
        if thread.sampled_seconds == 0.0 && cpu_seconds.is_some_and(|age| age < YOUNG_SECONDS) {
            self.young.insert(tid, seconds);
        } else {
            self.young.remove(&tid);
        }
        thread.sampled_seconds += seconds;
        if let Some(spot) = spot {
            let spot = spot.unwrap_or(Spot::Generated);
            let others = self.runnable.iter().filter(|&(&other, _)| other != cpu);
            let sample = Sample { seconds, pid: task.pid, tid, cpu, spot };
            self.collector.add(sample, others.map(|(_, threads)| threads[0]));
        }
        let collected = self.collector.threads.get_mut(&tid)?;
        // A thread that waits for a CPU is mostly found in a system call, so the kernel knows better.
        let user_share = user_share.unwrap_or(collected.seconds() / thread.sampled_seconds);
        collected.scale = cpu_seconds.map(|seconds| user_share * seconds / collected.seconds());
        collected.tail_seconds = TAIL_ROUNDS * self.round_seconds;
        collected.stands_in = thread.sampled_seconds <= collected.tail_seconds;
        Some(())
    }

    fn scan(&mut self) {
        let (newest_id, is_due) = (tasks::newest_id(), self.next_scan <= Instant::now());
        if is_due {
            self.maps.clear();
            self.next_scan = Instant::now() + RESCAN;
        }
        if std::mem::replace(&mut self.newest_id, newest_id) == newest_id && !is_due {
            return;
        }
        let old = std::mem::take(&mut self.threads);
        for task in eaves_launch::threads_below([self.root]) {
            let new =
                Thread { task, now: Runnable::default(), page_faults: 0, sampled_seconds: 0.0 };
            self.threads.insert(task.tid, old.get(&task.tid).copied().unwrap_or(new));
        }
    }
}
