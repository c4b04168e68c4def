//! The time that samples stand for.

use serde::{Deserialize, Serialize};

/// A number of samples, and the time that they represent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SampledTime {
    pub samples: u64,
    pub cpu_seconds: f64,
    /// The elapsed time: each sample's time, divided by the number of threads working in parallel then.
    pub wall_seconds: f64,
}

impl std::ops::AddAssign for SampledTime {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.cpu_seconds += other.cpu_seconds;
        self.wall_seconds += other.wall_seconds;
    }
}
