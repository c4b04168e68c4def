//! Sampling where `perf_event_open` is refused: each running thread is stopped for a moment with
//! `ptrace`, and let go at once. Between samples the program is not traced.

mod tracee;

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, io};

use self::tracee::Stopped;
use crate::collector::{Collector, Sample};
use crate::maps::Maps;
use crate::{Method, Samples, Spot};

const LEAST_PAUSE: Duration = Duration::from_micros(1500);
/// The pause is also this long for each thread that was stopped, which bounds the cost with many.
const PAUSE_PER_THREAD: Duration = Duration::from_micros(200);
/// How often the lists of threads and mappings are read again.
const RESCAN: Duration = Duration::from_millis(30);
/// For a thread to stop. One that takes longer is dealt with in a later round.
const PATIENCE: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(10);

pub struct Stopper {
    root: u32,
    started: Instant,
    last_round: Instant,
    last_scan: Option<Instant>,
    /// By thread id.
    threads: HashMap<u32, Thread>,
    maps: HashMap<u32, Maps>,
    /// Threads that have been told to stop.
    awaited: usize,
    /// The CPU time that a sample of this round stands for at most.
    round_seconds: f64,
    refusal: Option<io::Error>,
    has_stopped_any: bool,
    collector: Collector,
}

#[derive(Clone, Copy)]
struct Thread {
    pid: u32,
    cpu: u32,
    cpu_seconds: f64,
}

impl Stopper {
    pub fn new(root: u32) -> Self {
        let now = Instant::now();
        Self {
            root,
            started: now,
            last_round: now,
            last_scan: None,
            threads: HashMap::new(),
            maps: HashMap::new(),
            awaited: 0,
            round_seconds: 0.0,
            refusal: None,
            has_stopped_any: false,
            collector: Collector::default(),
        }
    }

    pub fn poll(&mut self) -> Duration {
        if self.last_scan.is_none_or(|scan| scan.elapsed() > RESCAN) {
            self.scan();
        }
        let begun = Instant::now();
        self.round_seconds = (begun - std::mem::replace(&mut self.last_round, begun)).as_secs_f64();
        self.release(Duration::ZERO);
        let mut running = 0;
        for tid in self.threads.keys().copied().collect::<Vec<_>>() {
            let Some(thread) = self.threads.get_mut(&tid) else { continue };
            let Some(cpu) = cpu_if_running(thread.pid, tid) else { continue };
            thread.cpu = cpu;
            running += 1;
            match tracee::interrupt(tid) {
                Ok(()) => self.awaited += 1,
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(error) => self.refusal = Some(error),
            }
            self.release(PATIENCE);
        }
        LEAST_PAUSE.max(PAUSE_PER_THREAD * running).min(RESCAN)
    }

    pub fn finish(mut self) -> io::Result<Samples> {
        self.release(RESCAN);
        match self.refusal.filter(|_| !self.has_stopped_any) {
            Some(refusal) => Err(refusal),
            None => Ok(self.collector.finish(Method::Ptrace)),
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
        let (tid, address) = (stopped.tid, stopped.address_in_user_space());
        drop(stopped);
        let thread = self.threads.get_mut(&tid)?;
        let Thread { pid, cpu, cpu_seconds: before } = *thread;
        // A thread that waited for a CPU has run for less than the round.
        thread.cpu_seconds = cpu_seconds(pid, tid).unwrap_or(before + self.round_seconds);
        let seconds = (thread.cpu_seconds - before).clamp(0.0, self.round_seconds);
        let address = address?;
        let known = self.maps.get(&pid).and_then(|maps| maps.spot(address));
        let spot = known.or_else(|| {
            let text = fs::read(format!("/proc/{pid}/task/{tid}/maps")).ok()?;
            let maps = Maps::parse(&text, &mut self.collector.files);
            self.maps.entry(pid).insert_entry(maps).get().spot(address)
        });
        let (time, spot) = (self.started.elapsed().as_secs_f64(), spot.unwrap_or(Spot::Generated));
        self.collector.add(Sample { time, seconds, pid, tid, cpu, spot });
        Some(())
    }

    fn scan(&mut self) {
        let (old, mut processes) = (std::mem::take(&mut self.threads), vec![self.root]);
        let has_lists =
            fs::exists(format!("/proc/{0}/task/{0}/children", self.root)).unwrap_or(false);
        let parents: Vec<_> = match has_lists {
            true => Vec::new(),
            false => numbers_in("/proc")
                .filter_map(|pid| Some((pid, stat_fields(pid, pid, 4)?.1)))
                .collect(),
        };
        while let Some(pid) = processes.pop() {
            for tid in numbers_in(&format!("/proc/{pid}/task")) {
                let new = Thread { pid, cpu: 0, cpu_seconds: 0.0 };
                self.threads.insert(tid, old.get(&tid).copied().unwrap_or(new));
                let children = fs::read_to_string(format!("/proc/{pid}/task/{tid}/children"));
                processes
                    .extend(children.unwrap_or_default().split(' ').flat_map(str::parse::<u32>));
            }
            processes.extend(
                parents.iter().filter(|&&(_, parent)| parent == pid).map(|&(child, _)| child),
            );
        }
        self.maps.clear();
        self.last_scan = Some(Instant::now());
    }
}

fn numbers_in(directory: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Whether the thread can run, and a field of its `stat`, counted as in proc(5).
fn stat_fields(pid: u32, tid: u32, field: usize) -> Option<(bool, u32)> {
    let text = fs::read(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
    let stat = eaves_ledger::os::Stat::parse(&text)?;
    Some((stat.is_running(), stat.number(field)?.try_into().ok()?))
}

fn cpu_if_running(pid: u32, tid: u32) -> Option<u32> {
    stat_fields(pid, tid, 39).and_then(|(is_running, cpu)| is_running.then_some(cpu))
}

fn cpu_seconds(pid: u32, tid: u32) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?;
    let nanoseconds: u64 = text.split(' ').next()?.parse().ok()?;
    (nanoseconds != 0).then_some(nanoseconds as f64 * 1e-9)
}
