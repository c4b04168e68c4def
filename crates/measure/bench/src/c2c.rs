//! The time that a cache line takes from one core to another.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

use crate::team::{self, Alone};
use crate::{BenchError, Budget, Quality};

/// A line's home in the shared cache depends on its address, so several take turns.
const LINES: usize = 16;

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub from: u32,
    pub to: u32,
    /// Half of a round trip.
    pub seconds: f64,
    pub best_seconds: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

/// Shorter for each pair where there are many, so that 64 cores take about 15 seconds.
pub fn budget(pairs: usize) -> Budget {
    let most_seconds = (10.0 / pairs as f64).min(Budget::USUAL.most_seconds);
    Budget { least_seconds: most_seconds / 3.0, most_seconds }
}

pub fn measure(from: u32, to: u32, budget: Budget) -> Result<Point, BenchError> {
    let lines: &[Alone<AtomicU64>; LINES] = &Default::default();
    let hire = |rank: usize| {
        let mut turns = [rank as u64; LINES];
        Ok(move |&trips: &u64| {
            for (line, turn) in lines.iter().zip(&mut turns) {
                for _ in 0..trips {
                    // No pause instruction, which would add its own tens of nanoseconds.
                    while line
                        .0
                        .compare_exchange(*turn, *turn + 1, Ordering::Relaxed, Ordering::Relaxed)
                        .is_err()
                    {}
                    *turn += 2;
                }
            }
        })
    };
    let round =
        team::run(&[from, to], hire, |team| Ok(budget.per_repeat(|trips| team.time(trips))))?;
    let one_way = |seconds| seconds / (2 * LINES) as f64;
    Ok(Point {
        from,
        to,
        seconds: one_way(round.median),
        best_seconds: one_way(round.best),
        quality: round.quality,
    })
}
