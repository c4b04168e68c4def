//! Times short chunks of work on one CPU, while a neighbouring CPU either works or sleeps.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::work::{Work, Workload};
use crate::estimate::calibrate;
use crate::team::{self, CachePadded, lock};
use crate::{BenchError, Host};

/// A chunk is long compared with reading the clock, and short compared with an interruption.
pub const CHUNK_SECONDS: f64 = 20e-6;
/// The neighbour needs this time to fall asleep. A halted vCPU first polls for up to 200 µs.
const SETTLING: Duration = Duration::from_micros(300);

/// One timed interval. Workloads are given by their index in the list that `run_pair` received.
#[derive(Clone, Copy)]
pub struct Trial {
    pub timed: usize,
    /// The neighbour's workload, or `None` if it sleeps.
    pub neighbour: Option<usize>,
    pub length: Duration,
}

/// Runs a trial, and returns the seconds of each chunk in it.
pub type RunTrial<'a> = &'a mut dyn FnMut(Trial) -> Vec<f64>;

/// Prepares each workload on both CPUs, with `bytes` per array, and lets `lead` run trials.
pub fn run_pair<Outcome: Send>(
    host: &Host,
    cpus: [u32; 2],
    kinds: &[Workload],
    bytes: u64,
    lead: impl FnOnce(RunTrial<'_>) -> Outcome + Send,
) -> Result<Outcome, BenchError> {
    let (is_over, chunks) = (&CachePadded(AtomicBool::new(false)), &Mutex::new(Vec::new()));
    let prepare = |rank| {
        let sized = |kind: &Workload| {
            let mut work = kind.prepare(host, bytes)?;
            Ok((calibrate(CHUNK_SECONDS, |steps| seconds(&mut work, steps)), work))
        };
        let mut works: Vec<(u64, Work)> =
            kinds.iter().map(sized).collect::<Result<_, BenchError>>()?;
        Ok(move |trial: &Trial| match (rank, trial.neighbour) {
            (0, _) => {
                let ((steps, work), start) = (&mut works[trial.timed], Instant::now());
                while start.elapsed() < SETTLING {
                    work(*steps);
                }
                let mut times = vec![seconds(work, *steps)];
                while start.elapsed() < SETTLING + trial.length {
                    times.push(seconds(work, *steps));
                }
                is_over.store(true, Ordering::Relaxed);
                *lock(chunks) = times;
            }
            (_, Some(neighbour)) => {
                let (steps, work) = &mut works[neighbour];
                while !is_over.load(Ordering::Relaxed) {
                    work(*steps);
                }
            }
            // Even spinning on `pause` would take the core out of its single-thread mode.
            (_, None) => {
                while !is_over.load(Ordering::Relaxed) {
                    std::thread::sleep(SETTLING + trial.length);
                }
            }
        })
    };
    team::run(&cpus, prepare, |team| {
        Ok(lead(&mut |trial| {
            is_over.store(false, Ordering::Relaxed);
            team.time(trial);
            std::mem::take(&mut *lock(chunks))
        }))
    })
}

fn seconds(work: &mut Work, steps: u64) -> f64 {
    let start = Instant::now();
    work(steps);
    start.elapsed().as_secs_f64()
}
