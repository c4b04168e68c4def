//! Measures how each workload on one CPU is slowed by each workload on another.

use std::time::Duration;

use eaves_result::statistics::quantile;
use serde::Serialize;

use super::pair::{Trial, run_pair};
use super::work::Workload;
use crate::{BenchError, Host};

const ROUNDS: usize = 15;
/// The quantile that is reported as the tail latency.
const TAIL: f64 = 0.99;
const MAX_BYTES: u64 = 512 << 20;

/// How one workload performs while the other CPU runs another.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Pairing {
    /// The workload that is timed.
    pub kind: Workload,
    /// The workload on the other CPU.
    pub beside: Workload,
    /// The throughput relative to that with the other CPU asleep, as the median of the rounds.
    pub speed: f64,
    /// The interquartile range of the rounds, divided by their median.
    pub spread: f64,
    /// The 99th percentile of the time for a short chunk of work.
    pub tail_seconds: f64,
    /// The same percentile with the other CPU asleep.
    pub tail_alone_seconds: f64,
}

/// The size of each of the four arrays: each CPU has one to read and one for a pointer chain.
pub fn working_set(host: &Host, cpus: [u32; 2]) -> Result<u64, BenchError> {
    let bytes = host.size_in_memory(&cpus[..1])?.min(MAX_BYTES);
    host.check_memory(5 * bytes).map(|()| bytes)
}

/// Measures every pairing for `seconds`. `progress` receives the fraction done.
pub fn matrix(
    host: &Host,
    cpus: [u32; 2],
    seconds: f64,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Vec<Pairing>, BenchError> {
    let length = Duration::from_secs_f64(seconds / ROUNDS as f64);
    run_pair(host, cpus, &Workload::ALL, working_set(host, cpus)?, |run_trial| {
        let mut pairings = Vec::new();
        for (timed, kind) in Workload::ALL.into_iter().enumerate() {
            // Each round runs alone and then beside each workload, so that drift affects all alike.
            let mut trials = [const { Vec::new() }; 1 + Workload::ALL.len()];
            for round in 0..ROUNDS {
                progress((timed * ROUNDS + round) as f64 / (Workload::ALL.len() * ROUNDS) as f64);
                for (index, own) in trials.iter_mut().enumerate() {
                    own.push(run_trial(Trial { timed, neighbour: index.checked_sub(1), length }));
                }
            }
            pairings.extend(
                Workload::ALL
                    .into_iter()
                    .zip(&trials[1..])
                    .map(|(beside, own)| Pairing::new(kind, beside, &trials[0], own)),
            );
        }
        pairings
    })
}

impl Pairing {
    /// `alone` and `together` hold the seconds of each chunk in each round.
    fn new(kind: Workload, beside: Workload, alone: &[Vec<f64>], together: &[Vec<f64>]) -> Self {
        let mean = |chunks: &Vec<f64>| chunks.iter().sum::<f64>() / chunks.len() as f64;
        let speeds =
            || alone.iter().zip(together).map(|(alone, together)| mean(alone) / mean(together));
        let [low, speed, high] = [0.25, 0.5, 0.75].map(|share| quantile(speeds(), share));
        let [tail_alone_seconds, tail_seconds] =
            [alone, together].map(|rounds| quantile(rounds.iter().flatten().copied(), TAIL));
        Self { kind, beside, speed, spread: (high - low) / speed, tail_seconds, tail_alone_seconds }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_stalls_show_in_the_tail_and_one_bad_round_in_nothing() {
        let alone = vec![vec![1.0; 50]; 3];
        let stalling = [vec![1.0; 49], vec![51.0]].concat();
        let pairing = Pairing::new(
            Workload::Fp,
            Workload::Memory,
            &alone,
            &[stalling.clone(), stalling, vec![51.0; 5]],
        );
        assert_eq!(
            (pairing.speed, pairing.tail_seconds, pairing.tail_alone_seconds),
            (0.5, 51.0, 1.0)
        );
    }
}
