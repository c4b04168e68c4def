//! Detects busy threads that competed for one CPU, as opposed to using it in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Contention is worth a warning if it lasts this long, and at least a tenth of the run.
const MIN_TIME: Duration = Duration::from_millis(30);

/// One thread's use of one CPU between two samples.
#[derive(Debug, Clone, Copy)]
pub struct CpuUse {
    pub thread: usize,
    pub cpu: u32,
    pub cpu_ns: u64,
    pub wait_ns: Option<u64>,
}

/// How long threads competed for one CPU, and which ones did.
#[derive(Debug, Default, PartialEq)]
pub struct ContendedCpu {
    pub time: Duration,
    pub threads: BTreeSet<usize>,
}

/// The contention so far on each CPU.
#[derive(Default)]
pub struct Contention(BTreeMap<u32, ContendedCpu>);

impl Contention {
    /// Adds what the threads did between two samples that are `window` apart.
    pub fn add(&mut self, window: Duration, mut uses: Vec<CpuUse>) {
        uses.sort_by_key(|usage| usage.cpu);
        for on_one_cpu in uses.chunk_by(|a, b| a.cpu == b.cpu) {
            let nanoseconds = contended_ns(window.as_nanos(), on_one_cpu);
            if nanoseconds > 0 {
                let shared = self.0.entry(on_one_cpu[0].cpu).or_default();
                shared.time += Duration::from_nanos(nanoseconds as u64);
                let busiest = on_one_cpu.iter().map(|usage| usage.cpu_ns).max().unwrap_or(0);
                let busy = on_one_cpu.iter().filter(|usage| usage.cpu_ns >= busiest / 20);
                shared.threads.extend(busy.map(|usage| usage.thread));
            }
        }
    }

    /// Returns the CPUs whose contention is worth a warning.
    pub fn notable(mut self, run: Duration) -> BTreeMap<u32, ContendedCpu> {
        let min_time = MIN_TIME.max(run / 10);
        self.0.retain(|_, shared| shared.time >= min_time && shared.threads.len() > 1);
        self.0
    }
}

/// A lower bound on the time for which threads kept each other from one CPU.
fn contended_ns(window: u128, on_one_cpu: &[CpuUse]) -> u128 {
    let running: u128 = on_one_cpu.iter().map(|usage| u128::from(usage.cpu_ns)).sum();
    let busiest = on_one_cpu.iter().map(|usage| u128::from(usage.cpu_ns)).max().unwrap_or(0);
    let waits = on_one_cpu.iter().filter_map(|usage| usage.wait_ns).map(u128::from);
    let overlap = match waits.reduce(|a, b| a + b) {
        // If the runnable times add up to more than the window, they must overlap. Waiting alone
        // proves nothing, since another program may have had the CPU.
        Some(waiting) => (running + waiting).saturating_sub(window).min(waiting),
        None if running * 10 >= window * 9 => window,
        None => 0,
    };
    // A thread that only wakes briefly waits a lot and takes little.
    overlap.min(window).min(2 * (running - busiest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Milliseconds of contention found in a window of 1,000, from each thread's running and waiting.
    fn shared_ms(threads: &[(u64, u64)]) -> Option<u128> {
        let uses = threads.iter().enumerate().map(|(thread, (running, waiting))| CpuUse {
            thread,
            cpu: 3,
            cpu_ns: running * 1_000_000,
            wait_ns: Some(waiting * 1_000_000),
        });
        let mut contention = Contention::default();
        contention.add(Duration::from_secs(1), uses.collect());
        contention.notable(Duration::from_secs(1)).get(&3).map(|shared| shared.time.as_millis())
    }

    #[test]
    fn threads_that_run_at_once_share() {
        assert_eq!(shared_ms(&[(500, 500), (500, 500)]), Some(1000));
        assert_eq!(shared_ms(&[(800, 200), (200, 200)]), Some(400));
        assert_eq!(shared_ms(&[(10, 990); 100]), Some(1000));
    }

    #[test]
    fn threads_that_take_turns_do_not_even_on_a_loaded_machine() {
        assert_eq!(shared_ms(&[(500, 0), (500, 0)]), None);
        assert_eq!(shared_ms(&[(250, 250), (250, 250)]), None);
    }

    #[test]
    fn a_thread_that_only_wakes_briefly_is_not_busy() {
        assert_eq!(shared_ms(&[(995, 5), (5, 400)]), None);
    }
}
