//! The cache lines that a nest moves between the levels.

mod analytic;
mod conditions;
mod crowding;
mod footprint;
mod simulated;

use serde::Serialize;

pub use conditions::{Condition, InLevel, Limit, conditions};
pub use footprint::Shape;
pub use simulated::simulate;

/// Between a cache and the next level, per unit of work of one core.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Lines {
    /// With write-allocates.
    pub loaded: f64,
    /// Changed lines that go back.
    pub written: f64,
    /// Unchanged lines that go to a victim cache.
    pub victims: f64,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Analytic,
    /// With the halos and partial lines of short loops.
    AnalyticWithEdges,
    /// With the misses of a stride that reaches only some sets.
    AnalyticWithConflicts,
    Simulated,
}

impl Lines {
    pub fn total(&self) -> f64 {
        self.loaded + self.written + self.victims
    }

    /// Those that a link spends time on. A full-duplex link hides the lesser direction.
    pub fn occupying(&self, is_duplex: bool) -> f64 {
        if is_duplex { self.loaded.max(self.written + self.victims) } else { self.total() }
    }
}
