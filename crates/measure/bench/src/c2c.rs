//! Measures core-to-core latency: the time that a cache line takes from one core to another.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

use crate::team::{self, CachePadded};
use crate::{BenchError, Budget, Quality};

/// A line's slice of the shared cache depends on its address, so the test averages over several lines.
const LINES: usize = 16;

/// The latency between two CPUs.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct PairLatency {
    /// The CPU at one end.
    pub from: u32,
    /// The CPU at the other end.
    pub to: u32,
    /// Half of a round trip, as the median of the samples.
    pub seconds: f64,
    /// Half of a round trip in the fastest sample.
    pub best_seconds: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

/// The time for each pair. It shrinks with the number of pairs, so that 64 cores take about 15 seconds.
pub fn budget(pairs: usize) -> Budget {
    let max_seconds = (10.0 / pairs as f64).min(Budget::DEFAULT.max_seconds);
    Budget { min_seconds: max_seconds / 3.0, max_seconds }
}

/// Has two threads take turns at a compare-and-swap on the same lines.
pub fn measure(from: u32, to: u32, budget: Budget) -> Result<PairLatency, BenchError> {
    let lines: &[CachePadded<AtomicU64>; LINES] = &Default::default();
    let prepare = |rank: usize| {
        let mut turns = [rank as u64; LINES];
        Ok(move |&trips: &u64| {
            for (line, turn) in lines.iter().zip(&mut turns) {
                for _ in 0..trips {
                    // A pause instruction would add tens of nanoseconds of its own.
                    while line
                        .compare_exchange(*turn, *turn + 1, Ordering::Relaxed, Ordering::Relaxed)
                        .is_err()
                    {}
                    *turn += 2;
                }
            }
        })
    };
    let round =
        team::run(&[from, to], prepare, |team| Ok(budget.per_repeat(|trips| team.time(trips))))?;
    let one_way = |seconds| seconds / (2 * LINES) as f64;
    Ok(PairLatency {
        from,
        to,
        seconds: one_way(round.median),
        best_seconds: one_way(round.best),
        quality: round.quality,
    })
}
