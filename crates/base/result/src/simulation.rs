//! Which caches a run simulated.

use eaves_text::units::format_bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The caches that were simulated.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Simulation {
    /// The name of the machine that has these caches.
    pub machine: String,
    pub line_bytes: u32,
    pub caches: Vec<SimulatedCache>,
    /// This is always false, because every cache set is simulated. In an older result, true means
    /// that the traffic beyond L1 was scaled up from one set in 16.
    pub sampled: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SimulatedCache {
    pub level: usize,
    pub bytes: u64,
    pub ways: u32,
    /// The number of cores that share one instance.
    pub cores: u32,
    pub write_allocate: bool,
    /// Whether the cache is filled only by evictions from the level above.
    pub victim: bool,
}

impl Simulation {
    pub fn has_victim_l3(&self) -> bool {
        self.caches.get(2).is_some_and(|cache| cache.victim)
    }

    /// Says where simulated figures come from, as part of a sentence.
    pub fn description(&self) -> String {
        let level = |cache: &SimulatedCache| {
            let victim = if cache.victim { " victim" } else { "" };
            format!("L{} {}{victim}", cache.level, format_bytes(cache.bytes))
        };
        let levels = self.caches.iter().map(level).collect::<Vec<_>>().join(", ");
        let sampled = if self.sampled { "; beyond L1 scaled up from 1 set in 16" } else { "" };
        format!(
            "from a model of the caches of {} ({levels}), with no prefetchers{sampled}",
            self.machine
        )
    }
}
