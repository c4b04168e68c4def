//! Finds the CPUs that share a core by measurement, since a VM's reported topology can be wrong.

use std::time::Duration;

use eaves_result::statistics::median;
use serde::Serialize;

use super::pair::{Trial, run_pair};
use super::work::Workload;
use crate::{BenchError, Host};

/// SMT siblings keep about half of their speed. A separate core that only lowers the turbo clock
/// leaves 85% or more.
const SIBLING_SPEED_LIMIT: f64 = 0.75;
const TRIAL_LENGTH: Duration = Duration::from_micros(500);
/// A few rounds are enough to rule most pairs out.
const QUICK_ROUNDS: usize = 3;
const ROUNDS: usize = 41;

/// How much one CPU slows another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Contention {
    pub cpus: [u32; 2],
    /// The first CPU's integer throughput while the second works, relative to that while it sleeps.
    pub speed: f64,
    /// Whether the slowdown shows that the two share a core.
    pub are_siblings: bool,
}

pub fn contention(host: &Host, cpus: [u32; 2]) -> Result<Contention, BenchError> {
    let speed = run_pair(host, cpus, &[Workload::Integer], 0, |run_trial| {
        // With medians, two vCPUs that are time-sliced on one hardware thread do not look like siblings.
        let mut time =
            |neighbour| median(run_trial(Trial { timed: 0, neighbour, length: TRIAL_LENGTH }));
        let mut round = |_| time(None) / time(Some(0));
        let mut speeds: Vec<f64> = (0..QUICK_ROUNDS).map(&mut round).collect();
        if speeds.iter().any(|&speed| speed < SIBLING_SPEED_LIMIT) {
            speeds.extend((QUICK_ROUNDS..ROUNDS).map(round));
        }
        median(speeds)
    })?;
    Ok(Contention { cpus, speed, are_siblings: speed < SIBLING_SPEED_LIMIT })
}

/// Searches for SMT siblings, and returns every pair that it tested. For each CPU it first tries the
/// `reported` sibling and those of the common numberings, and it stops at the first that it finds.
pub fn find_siblings<E>(
    cpus: &[u32],
    reported: impl Fn(u32, u32) -> bool,
    mut test: impl FnMut([u32; 2]) -> Result<Contention, E>,
) -> Result<Vec<Contention>, E> {
    let (mut tried, mut is_paired) = (Vec::new(), vec![false; cpus.len()]);
    for first in 0..cpus.len() {
        let mut others: Vec<usize> = (first + 1..cpus.len())
            .filter(|&other| !is_paired[first] && !is_paired[other])
            .collect();
        others.sort_by_key(|&other| {
            (!reported(cpus[first], cpus[other]), other != first + cpus.len() / 2)
        });
        for other in others {
            let found = test([cpus[first], cpus[other]])?;
            tried.push(found);
            if found.are_siblings {
                is_paired[other] = true;
                break;
            }
        }
    }
    Ok(tried)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the pairs that are found among 8 CPUs, and the number of tests that this took.
    fn search(core_of: [u32; 8]) -> (Vec<[u32; 2]>, usize) {
        let test = |cpus: [u32; 2]| {
            let are_siblings = core_of[cpus[0] as usize] == core_of[cpus[1] as usize];
            Ok::<_, ()>(Contention {
                cpus,
                speed: if are_siblings { 0.5 } else { 1.0 },
                are_siblings,
            })
        };
        let tried = find_siblings(&[0, 1, 2, 3, 4, 5, 6, 7], |_, _| false, test).unwrap();
        (tried.iter().filter(|pair| pair.are_siblings).map(|pair| pair.cpus).collect(), tried.len())
    }

    #[test]
    fn any_numbering_is_found_and_the_usual_ones_quickly() {
        assert_eq!(search([0, 1, 2, 3, 0, 1, 2, 3]), (vec![[0, 4], [1, 5], [2, 6], [3, 7]], 4));
        assert_eq!(search([0, 0, 1, 1, 2, 2, 3, 3]), (vec![[0, 1], [2, 3], [4, 5], [6, 7]], 6));
        assert_eq!(search([0, 1, 2, 1, 3, 4, 5, 0]).0, [[0, 7], [1, 3]]);
        assert_eq!(search([0, 1, 2, 3, 4, 5, 6, 7]), (vec![], 28));
    }
}
