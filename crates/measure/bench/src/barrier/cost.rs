//! The result of timing one synchronisation construct.

use serde::{Deserialize, Serialize};

use crate::estimate::{Disturbance, Estimate, Quality};

/// The time of one barrier or construct.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Cost {
    /// The median of the samples.
    pub seconds: f64,
    /// The fastest sample.
    pub best_seconds: f64,
    #[serde(flatten)]
    pub quality: Quality,
}

impl Cost {
    /// Threads that wait passively sleep, so their time off the CPU is not a disturbance.
    pub(super) fn ignoring_preemption(mut estimate: Estimate) -> Self {
        estimate.quality.disturbed.retain(|kind| !matches!(kind, Disturbance::Preempted(_)));
        estimate.into()
    }
}

impl From<Estimate> for Cost {
    fn from(estimate: Estimate) -> Self {
        Self { seconds: estimate.median, best_seconds: estimate.best, quality: estimate.quality }
    }
}
