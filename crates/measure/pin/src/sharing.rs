//! Whether busy threads had to share a CPU, as opposed to using it in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Sharing is worth a warning from this long, and from this part of the run.
const LEAST_TIME: Duration = Duration::from_millis(30);
const LEAST_PART: u32 = 10;

/// What one thread did on one CPU between two looks.
#[derive(Debug, Clone, Copy)]
pub struct Stint {
    pub thread: usize,
    pub cpu: u32,
    pub cpu_ns: u64,
    pub wait_ns: Option<u64>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Shared {
    pub time: Duration,
    pub threads: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Sharing(BTreeMap<u32, Shared>);

impl Sharing {
    pub fn add(&mut self, window: Duration, mut stints: Vec<Stint>) {
        stints.sort_by_key(|stint| stint.cpu);
        for rivals in stints.chunk_by(|a, b| a.cpu == b.cpu) {
            let nanoseconds = contention(window.as_nanos(), rivals);
            if nanoseconds > 0 {
                let shared = self.0.entry(rivals[0].cpu).or_default();
                shared.time += Duration::from_nanos(nanoseconds as u64);
                let busiest = rivals.iter().map(|stint| stint.cpu_ns).max().unwrap_or(0);
                let busy = rivals.iter().filter(|stint| stint.cpu_ns >= busiest / 20);
                shared.threads.extend(busy.map(|stint| stint.thread));
            }
        }
    }

    /// By CPU.
    pub fn notable(mut self, run: Duration) -> BTreeMap<u32, Shared> {
        let least = LEAST_TIME.max(run / LEAST_PART);
        self.0.retain(|_, shared| shared.time >= least && shared.threads.len() > 1);
        self.0
    }
}

/// How long, at least, threads that wanted one CPU kept each other from it.
fn contention(window: u128, rivals: &[Stint]) -> u128 {
    let running: u128 = rivals.iter().map(|stint| u128::from(stint.cpu_ns)).sum();
    let busiest = rivals.iter().map(|stint| u128::from(stint.cpu_ns)).max().unwrap_or(0);
    let waits = rivals.iter().filter_map(|stint| stint.wait_ns).map(u128::from);
    let overlap = match waits.reduce(|a, b| a + b) {
        // Times of being runnable that add up to more than the window must overlap. Waiting alone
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

    /// Milliseconds of sharing found in a window of 1,000, from each thread's running and waiting.
    fn shared_ms(threads: &[(u64, u64)]) -> Option<u128> {
        let stints = threads.iter().enumerate().map(|(thread, (running, waiting))| Stint {
            thread,
            cpu: 3,
            cpu_ns: running * 1_000_000,
            wait_ns: Some(waiting * 1_000_000),
        });
        let mut sharing = Sharing::default();
        sharing.add(Duration::from_secs(1), stints.collect());
        sharing.notable(Duration::from_secs(1)).get(&3).map(|shared| shared.time.as_millis())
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
