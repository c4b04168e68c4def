//! Each kind of work beside each other kind, on two CPUs.

use std::time::Duration;

use serde::Serialize;

use super::Kind;
use super::duel::duel;
use crate::estimate::quantile;
use crate::{BenchError, Host};

const ROUNDS: usize = 15;
const TAIL: f64 = 0.99;
const MOST_BYTES: u64 = 512 << 20;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pairing {
    pub kind: Kind,
    pub beside: Kind,
    /// Throughput, over that with the other CPU asleep: the median of the rounds.
    pub speed: f64,
    /// The range of the middle half of the rounds, over their median.
    pub spread: f64,
    /// The 99th percentile of a piece of work, and the same with the other CPU asleep.
    pub tail_seconds: f64,
    pub tail_alone_seconds: f64,
}

/// Of each of the four arrays.
pub fn working_set(host: &Host, cpus: [u32; 2]) -> Result<u64, BenchError> {
    let bytes = host.size_in_memory(&cpus[..1])?.min(MOST_BYTES);
    host.afford(5 * bytes).map(|()| bytes)
}

/// `seconds` are for each pairing. `progress` is told the share that is done.
pub fn matrix(
    host: &Host,
    cpus: [u32; 2],
    seconds: f64,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Vec<Pairing>, BenchError> {
    let length = Duration::from_secs_f64(seconds / ROUNDS as f64);
    duel(host, cpus, (&Kind::ALL, working_set(host, cpus)?), |fight| {
        let mut pairings = Vec::new();
        for (timed, kind) in Kind::ALL.into_iter().enumerate() {
            // Alone first, and then beside each kind. They take turns, so that drift hits all alike.
            let mut bouts = [const { Vec::new() }; 1 + Kind::ALL.len()];
            for round in 0..ROUNDS {
                progress((timed * ROUNDS + round) as f64 / (Kind::ALL.len() * ROUNDS) as f64);
                for (place, own) in bouts.iter_mut().enumerate() {
                    own.push(fight(timed, place.checked_sub(1), length));
                }
            }
            pairings.extend(
                Kind::ALL
                    .into_iter()
                    .zip(&bouts[1..])
                    .map(|(beside, own)| Pairing::new(kind, beside, &bouts[0], own)),
            );
        }
        pairings
    })
}

impl Pairing {
    /// From the seconds of each piece in each round.
    fn new(kind: Kind, beside: Kind, alone: &[Vec<f64>], together: &[Vec<f64>]) -> Self {
        let mean = |pieces: &Vec<f64>| pieces.iter().sum::<f64>() / pieces.len() as f64;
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
            Kind::Fp,
            Kind::Memory,
            &alone,
            &[stalling.clone(), stalling, vec![51.0; 5]],
        );
        assert_eq!(
            (pairing.speed, pairing.tail_seconds, pairing.tail_alone_seconds),
            (0.5, 51.0, 1.0)
        );
    }
}
