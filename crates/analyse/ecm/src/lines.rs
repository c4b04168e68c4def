//! The traffic on one link as a value, whichever method found it.

use eaves_machine::LineTraffic;
use schemars::JsonSchema;
use serde::Serialize;

/// The cache lines that one core moves between a cache and the next level, per unit of work.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct LinkTraffic {
    /// The lines that are loaded, including write-allocates.
    pub loaded: f64,
    /// The dirty lines that are written back.
    pub written: f64,
    /// The clean lines that are evicted to a victim cache.
    pub victims: f64,
    pub origin: TrafficOrigin,
}

/// The method by which the traffic was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrafficOrigin {
    /// Layer conditions.
    Analytic,
    /// Layer conditions, with the halos and partial lines of short loops.
    AnalyticWithEdges,
    /// Layer conditions, with the conflict misses of a stride that maps to only some sets.
    AnalyticWithConflicts,
    /// The cache simulator.
    Simulated,
}

impl LinkTraffic {
    pub fn total(&self) -> f64 {
        self.loaded + self.written + self.victims
    }

    /// The loads and write-backs, without the clean victims.
    pub fn demanded(&self) -> LineTraffic {
        LineTraffic { loaded: self.loaded, written: self.written }
    }

    /// The lines that take time on the link. A full-duplex link hides the less busy direction.
    pub fn occupying(&self, is_duplex: bool) -> f64 {
        if is_duplex { self.loaded.max(self.written + self.victims) } else { self.total() }
    }
}
