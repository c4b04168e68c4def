//! Runs a team of pinned threads that start each task together at a barrier, and times them.
//!
//! The first thread also leads the team, because an extra thread would take a CPU from the
//! measurement. The others spin between tasks, because a sleeping core loses its clock and its caches.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::BenchError;
use crate::system::{cpu, thread};

/// A value with at least two cache lines to itself, as some processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(256))]
pub struct CachePadded<T>(pub T);

impl<T> std::ops::Deref for CachePadded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Locks a mutex, even if another thread has panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Spins, but yields occasionally in case the awaited thread needs this CPU.
#[inline]
pub fn spin_until(mut is_done: impl FnMut() -> bool) {
    let mut spins = 0u32;
    while !is_done() {
        spins = spins.wrapping_add(1);
        match spins % (1 << 16) {
            0 => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
}

/// A barrier in which all threads spin on one counter.
#[derive(Default)]
pub struct SpinBarrier {
    threads: usize,
    arrivals: CachePadded<AtomicUsize>,
    is_broken: CachePadded<AtomicBool>,
}

impl SpinBarrier {
    pub fn new(threads: usize) -> Self {
        Self { threads, ..Self::default() }
    }

    /// Returns false if the barrier was broken because a thread has ended.
    pub fn wait(&self) -> bool {
        let full =
            (self.arrivals.fetch_add(1, Ordering::AcqRel) + 1).next_multiple_of(self.threads);
        let is_full = || self.arrivals.load(Ordering::Acquire) >= full;
        spin_until(|| is_full() || self.is_broken.load(Ordering::Relaxed));
        is_full()
    }
}

/// Breaks the barrier when its thread ends for any reason, so that the others do not wait forever.
struct BreakOnDrop<'a>(&'a SpinBarrier);

impl Drop for BreakOnDrop<'_> {
    fn drop(&mut self) {
        self.0.is_broken.store(true, Ordering::Relaxed);
    }
}

/// The length of an interval, and the part of it that a thread spent off its CPU.
#[derive(Debug, Clone, Copy, Default)]
pub struct OffCpuTime {
    pub seconds: f64,
    pub lost_seconds: f64,
}

/// Measures wall-clock time together with the calling thread's CPU time.
struct Stopwatch {
    start: Instant,
    cpu_seconds: f64,
}

impl Stopwatch {
    fn start() -> Self {
        let cpu_seconds = eaves_sys::clock::thread_cpu_time().as_secs_f64();
        Self { start: Instant::now(), cpu_seconds }
    }

    fn lap(&mut self) -> OffCpuTime {
        let before = std::mem::replace(self, Self::start());
        let seconds = (self.start - before.start).as_secs_f64();
        OffCpuTime { seconds, lost_seconds: seconds - (self.cpu_seconds - before.cpu_seconds) }
    }
}

/// One thread's timing of one task.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub start: Instant,
    pub end: Instant,
    /// This covers all the time since the thread's previous timing, because the scheduler tends to
    /// switch at a system call between samples.
    pub off_cpu: OffCpuTime,
    /// The core clock right after the task.
    pub clock_hertz: f64,
}

struct Shared<Task> {
    barrier: SpinBarrier,
    task: Mutex<Option<Task>>,
    timings: Vec<CachePadded<Mutex<Option<Timing>>>>,
}

impl<Task: Clone> Shared<Task> {
    fn round(
        &self,
        rank: usize,
        work: &mut dyn FnMut(&Task),
        stopwatch: &mut Stopwatch,
    ) -> Option<()> {
        self.barrier.wait().then_some(())?;
        let task = lock(&self.task).clone()?;
        self.barrier.wait().then_some(())?;
        let start = Instant::now();
        work(&task);
        let end = Instant::now();
        let (clock_hertz, off_cpu) = (cpu::clock_hertz(), stopwatch.lap());
        *lock(&self.timings[rank]) = Some(Timing { start, end, off_cpu, clock_hertz });
        self.barrier.wait().then_some(())
    }
}

/// The leading thread's handle on the team.
pub struct Team<'a, Task> {
    shared: &'a Shared<Task>,
    own_work: &'a mut dyn FnMut(&Task),
    stopwatch: Stopwatch,
}

impl<Task: Clone> Team<'_, Task> {
    /// Has all threads run a task, and returns each thread's timing.
    pub fn time(&mut self, task: Task) -> Vec<Timing> {
        *lock(&self.shared.task) = Some(task);
        self.shared
            .round(0, self.own_work, &mut self.stopwatch)
            .expect("a thread of the benchmark has died");
        self.shared.timings.iter().filter_map(|timing| *lock(timing)).collect()
    }
}

/// Starts one pinned thread per CPU. Each calls `prepare` with its rank to set up its data and get the
/// function that runs a task. The first thread then calls `lead`, which hands out the tasks.
pub fn run<Task, Work, Lead, Outcome>(
    cpus: &[u32],
    prepare: impl Fn(usize) -> Result<Work, BenchError> + Sync,
    lead: Lead,
) -> Result<Outcome, BenchError>
where
    Task: Clone + Send,
    Work: FnMut(&Task),
    Lead: FnOnce(&mut Team<Task>) -> Result<Outcome, BenchError> + Send,
    Outcome: Send,
{
    let timings = cpus.iter().map(|_| CachePadded::default()).collect();
    let shared = &Shared { barrier: SpinBarrier::new(cpus.len()), task: Mutex::new(None), timings };
    let member = &|rank: usize, lead: Option<Lead>| {
        let _guard = BreakOnDrop(&shared.barrier);
        thread::pin(cpus[rank])
            .map_err(BenchError::system(format!("run on CPU {}", cpus[rank])))?;
        let mut work = prepare(rank)?;
        let is_complete = shared.barrier.wait();
        let mut stopwatch = Stopwatch::start();
        match (is_complete, lead) {
            (true, Some(lead)) => {
                return lead(&mut Team { shared, own_work: &mut work, stopwatch }).map(Some);
            }
            (true, None) => while shared.round(rank, &mut work, &mut stopwatch).is_some() {},
            (false, _) => {}
        }
        Ok(None)
    };
    std::thread::scope(|scope| {
        let mut lead = Some(lead);
        let spawn = |rank| {
            let lead = lead.take();
            let thread =
                std::thread::Builder::new().spawn_scoped(scope, move || member(rank, lead));
            thread
                .map_err(BenchError::system("start a thread"))
                .inspect_err(|_| drop(BreakOnDrop(&shared.barrier)))
        };
        let mut outcome = None;
        for thread in (0..cpus.len()).map(spawn).collect::<Result<Vec<_>, _>>()? {
            let own = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            outcome = outcome.or(own);
        }
        outcome.ok_or_else(|| BenchError::Request("a benchmark needs at least one thread".into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_thread_runs_each_task_on_its_cpu() {
        let cpus = eaves_testkit::allowed_cpus();
        let seen = &Mutex::new(Vec::new());
        let prepare = |rank| {
            Ok(move |task: &u8| lock(seen).push((*task, rank, thread::current_cpu().unwrap())))
        };
        let timed =
            run(&cpus, prepare, |team| Ok([1, 2].map(|task| team.time(task).len()))).unwrap();
        let expected = [1, 2]
            .iter()
            .flat_map(|&task| cpus.iter().enumerate().map(move |(rank, &cpu)| (task, rank, cpu)));
        lock(seen).sort_unstable();
        assert_eq!((timed, &*lock(seen)), ([cpus.len(); 2], &expected.collect()));
    }

    #[test]
    fn a_thread_that_cannot_start_frees_the_others() {
        let cpus = [eaves_testkit::allowed_cpus()[0], 100_000];
        let error = run(&cpus, |_| Ok(|_: &()| {}), |team| Ok(team.time(()))).unwrap_err();
        assert!(error.to_string().contains("cannot run on CPU 100000"), "{error}");
    }
}
