//! What it costs threads to wait for each other.

pub mod openmp;
mod placement;
mod pthread;

use serde::{Deserialize, Serialize};

pub use placement::{Placement, placements};

use crate::estimate::Estimate;
use crate::team::{self, SpinBarrier};
use crate::{BenchError, Budget, Disturbance, Quality};

/// The time of one barrier or construct.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    pub best_seconds: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

impl Cost {
    /// For threads that may sleep, so that time off the CPU is no disturbance.
    fn of_sleepers(mut estimate: Estimate) -> Self {
        estimate.quality.disturbed.retain(|kind| !matches!(kind, Disturbance::Preempted(_)));
        estimate.into()
    }
}

impl From<Estimate> for Cost {
    fn from(estimate: Estimate) -> Self {
        Self { seconds: estimate.median, best_seconds: estimate.best, quality: estimate.quality }
    }
}

fn time(cpus: &[u32], budget: Budget, wait: impl Fn() + Sync) -> Result<Estimate, BenchError> {
    let hire = |_| Ok(|&repeats: &u64| (0..repeats).for_each(|_| wait()));
    team::run(cpus, hire, |team| Ok(budget.per_repeat(|repeats| team.time(repeats))))
}

pub fn spin(cpus: &[u32], budget: Budget) -> Result<Cost, BenchError> {
    let barrier = SpinBarrier::new(cpus.len());
    time(cpus, budget, || _ = barrier.wait()).map(Cost::from)
}

pub fn pthread(cpus: &[u32], budget: Budget) -> Result<Cost, BenchError> {
    let barrier =
        pthread::Barrier::new(cpus.len()).map_err(BenchError::system("make a pthread barrier"))?;
    time(cpus, budget, || barrier.wait()).map(Cost::of_sleepers)
}
