//! Measures the cost of barriers and OpenMP constructs.

mod cost;
pub mod openmp;
mod placement;
mod pthread;

pub use cost::Cost;
pub use placement::{MissingPlacement, Placement, Placements, placements};

use crate::estimate::Estimate;
use crate::team::{self, SpinBarrier};
use crate::{BenchError, Budget};

fn time(cpus: &[u32], budget: Budget, wait: impl Fn() + Sync) -> Result<Estimate, BenchError> {
    let prepare = |_| Ok(|&repeats: &u64| (0..repeats).for_each(|_| wait()));
    team::run(cpus, prepare, |team| Ok(budget.per_repeat(|repeats| team.time(repeats))))
}

/// Measures a barrier in which all threads spin on one counter.
pub fn spin(cpus: &[u32], budget: Budget) -> Result<Cost, BenchError> {
    let barrier = SpinBarrier::new(cpus.len());
    time(cpus, budget, || _ = barrier.wait()).map(Cost::from)
}

/// Measures `pthread_barrier_wait`.
pub fn pthread(cpus: &[u32], budget: Budget) -> Result<Cost, BenchError> {
    let barrier =
        pthread::Barrier::new(cpus.len()).map_err(BenchError::system("make a pthread barrier"))?;
    time(cpus, budget, || barrier.wait()).map(Cost::ignoring_preemption)
}
