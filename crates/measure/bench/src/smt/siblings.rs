//! Finds the CPUs that share a core, whatever the kernel is told.

use std::time::Duration;

use serde::Serialize;

use super::Kind;
use super::duel::duel;
use crate::estimate::quantile;
use crate::{BenchError, Host};

/// Siblings keep about half of their speed. A second core that lowers the turbo clock leaves 85% or more.
const SHARING_BELOW: f64 = 0.75;
const BOUT: Duration = Duration::from_micros(500);
/// A first look rules most pairs out.
const GLANCE: usize = 3;
const ROUNDS: usize = 41;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Contention {
    pub cpus: [u32; 2],
    /// The first one's integer throughput while the second works, over that while it sleeps.
    pub speed: f64,
    pub are_siblings: bool,
}

pub fn contention(host: &Host, cpus: [u32; 2]) -> Result<Contention, BenchError> {
    let speed = duel(host, cpus, (&[Kind::Integer], 0), |fight| {
        // Medians, so that two vCPUs that merely take turns on one thread do not pass for siblings.
        let mut round =
            |_| quantile(fight(0, None, BOUT), 0.5) / quantile(fight(0, Some(0), BOUT), 0.5);
        let mut speeds: Vec<f64> = (0..GLANCE).map(&mut round).collect();
        if speeds.iter().any(|&speed| speed < SHARING_BELOW) {
            speeds.extend((GLANCE..ROUNDS).map(round));
        }
        quantile(speeds, 0.5)
    })?;
    Ok(Contention { cpus, speed, are_siblings: speed < SHARING_BELOW })
}

/// Gives every pair that was tried. A CPU's search ends at its first sibling, and starts with the
/// `claimed` one and where the usual numberings put it.
pub fn find_siblings<E>(
    cpus: &[u32],
    claimed: impl Fn(u32, u32) -> bool,
    mut test: impl FnMut([u32; 2]) -> Result<Contention, E>,
) -> Result<Vec<Contention>, E> {
    let (mut tried, mut is_paired) = (Vec::new(), vec![false; cpus.len()]);
    for first in 0..cpus.len() {
        let mut others: Vec<usize> = (first + 1..cpus.len())
            .filter(|&other| !is_paired[first] && !is_paired[other])
            .collect();
        others.sort_by_key(|&other| {
            (!claimed(cpus[first], cpus[other]), other != first + cpus.len() / 2)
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

    /// The pairs that are found among 8 CPUs, and how many tests that took.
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
