//! Pinned threads that start each piece of work together, and time it.
//!
//! The first thread also leads, and the others spin in between: a sleeping core would lose its
//! clock and its caches, and a thread more would take a CPU from the measurement.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::BenchError;
use crate::system::{cpu, thread};

/// Two lines of its own, as some processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(256))]
pub struct Alone<T>(pub T);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives way now and then, in case the thread that it waits for needs this CPU.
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

/// One counter, on which all threads spin.
#[derive(Default)]
pub struct SpinBarrier {
    threads: usize,
    arrivals: Alone<AtomicUsize>,
    is_broken: Alone<AtomicBool>,
}

impl SpinBarrier {
    pub fn new(threads: usize) -> Self {
        Self { threads, ..Self::default() }
    }

    /// False once a thread has left for good.
    pub fn wait(&self) -> bool {
        let full =
            (self.arrivals.0.fetch_add(1, Ordering::AcqRel) + 1).next_multiple_of(self.threads);
        let is_full = || self.arrivals.0.load(Ordering::Acquire) >= full;
        spin_until(|| is_full() || self.is_broken.0.load(Ordering::Relaxed));
        is_full()
    }
}

/// Frees the others when its thread ends, for whatever reason.
struct Leaving<'a>(&'a SpinBarrier);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.is_broken.0.store(true, Ordering::Relaxed);
    }
}

/// A stretch of time, and how much of it a thread spent off its CPU.
#[derive(Debug, Clone, Copy, Default)]
pub struct Presence {
    pub seconds: f64,
    pub lost_seconds: f64,
}

struct Watch(Instant, f64);

impl Watch {
    fn start() -> Self {
        let cpu_seconds = thread::cpu_seconds();
        Self(Instant::now(), cpu_seconds)
    }

    fn lap(&mut self) -> Presence {
        let before = std::mem::replace(self, Self::start());
        let seconds = (self.0 - before.0).as_secs_f64();
        Presence { seconds, lost_seconds: seconds - (self.1 - before.1) }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub start: Instant,
    pub end: Instant,
    /// Since the thread's last timing: a scheduler tends to switch between samples, at a system call.
    pub presence: Presence,
    /// Right after the work.
    pub clock_hertz: f64,
}

struct Shared<Order> {
    barrier: SpinBarrier,
    order: Mutex<Option<Order>>,
    timings: Vec<Alone<Mutex<Option<Timing>>>>,
}

impl<Order: Clone> Shared<Order> {
    fn round(&self, rank: usize, work: &mut dyn FnMut(&Order), watch: &mut Watch) -> Option<()> {
        self.barrier.wait().then_some(())?;
        let order = lock(&self.order).clone()?;
        self.barrier.wait().then_some(())?;
        let start = Instant::now();
        work(&order);
        let end = Instant::now();
        let (clock_hertz, presence) = (cpu::clock_hertz(), watch.lap());
        *lock(&self.timings[rank].0) = Some(Timing { start, end, presence, clock_hertz });
        self.barrier.wait().then_some(())
    }
}

pub struct Team<'a, Order> {
    shared: &'a Shared<Order>,
    own_work: &'a mut dyn FnMut(&Order),
    watch: Watch,
}

impl<Order: Clone> Team<'_, Order> {
    /// Each thread's timing.
    pub fn time(&mut self, order: Order) -> Vec<Timing> {
        *lock(&self.shared.order) = Some(order);
        self.shared
            .round(0, self.own_work, &mut self.watch)
            .expect("a thread of the benchmark has died");
        self.shared.timings.iter().filter_map(|timing| *lock(&timing.0)).collect()
    }
}

/// On each CPU, `hire` prepares a thread's data, given its rank, and returns what it does with an order.
pub fn run<Order, Work, Lead, Outcome>(
    cpus: &[u32],
    hire: impl Fn(usize) -> Result<Work, BenchError> + Sync,
    lead: Lead,
) -> Result<Outcome, BenchError>
where
    Order: Clone + Send,
    Work: FnMut(&Order),
    Lead: FnOnce(&mut Team<Order>) -> Result<Outcome, BenchError> + Send,
    Outcome: Send,
{
    let timings = cpus.iter().map(|_| Alone::default()).collect();
    let shared =
        &Shared { barrier: SpinBarrier::new(cpus.len()), order: Mutex::new(None), timings };
    let member = &|rank: usize, lead: Option<Lead>| {
        let _leaving = Leaving(&shared.barrier);
        thread::pin(cpus[rank])
            .map_err(BenchError::system(format!("run on CPU {}", cpus[rank])))?;
        let mut work = hire(rank)?;
        let is_complete = shared.barrier.wait();
        let mut watch = Watch::start();
        match (is_complete, lead) {
            (true, Some(lead)) => {
                return lead(&mut Team { shared, own_work: &mut work, watch }).map(Some);
            }
            (true, None) => while shared.round(rank, &mut work, &mut watch).is_some() {},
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
                .inspect_err(|_| drop(Leaving(&shared.barrier)))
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
    fn each_thread_obeys_each_order_on_its_cpu() {
        let cpus = eaves_testkit::allowed_cpus();
        let seen = &Mutex::new(Vec::new());
        let hire = |rank| {
            Ok(move |order: &u8| lock(seen).push((*order, rank, thread::current_cpu().unwrap())))
        };
        let timed =
            run(&cpus, hire, |team| Ok([1, 2].map(|order| team.time(order).len()))).unwrap();
        let expected = [1, 2]
            .iter()
            .flat_map(|&order| cpus.iter().enumerate().map(move |(rank, &cpu)| (order, rank, cpu)));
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
