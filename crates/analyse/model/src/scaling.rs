//! ECM on several cores. They speed up in step until their memory is saturated.

use serde::Serialize;

use crate::Processor;
use crate::ecm::{Ecm, memory_rate};
use crate::incore::InCore;
use crate::team::Team;
use crate::traffic::Lines;

/// Memory that gains this much from each further core was not saturated when it was measured.
const STILL_SCALING: f64 = 0.85;

/// With neighbouring cores, one thread on each, and the data in each thread's own NUMA node.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Point {
    pub cores: u32,
    /// Those that get any work.
    pub working_cores: u32,
    /// For one unit of work, by all cores together.
    pub cycles: f64,
    /// Of one core that had the memory to itself, with the traffic of this many.
    pub single_cycles: f64,
    pub memory_lines: f64,
    /// What a saturated memory takes for them. `None` if the machine file does not say.
    pub memory_cycles: Option<f64>,
    pub is_saturated: bool,
}

impl Point {
    /// `traffic` is that of the working cores, as sharing a cache can break a layer condition.
    pub fn new(
        processor: &Processor,
        in_core: &InCore,
        traffic: &[Lines],
        team: Team,
        clock_hertz: f64,
    ) -> Result<Self, String> {
        let single_cycles = Ecm::new(processor, in_core, traffic, clock_hertz)?.cycles;
        let memory = &traffic[traffic.len() - 1];
        let bytes =
            memory.occupying(processor.is_duplex(traffic.len())) * processor.line_bytes as f64;
        let memory_cycles =
            memory_rate(processor, memory, clock_hertz).map(|rate| bytes * clock_hertz / rate);
        // The fullest node sets the pace.
        let Team { cores, working, speedup } = team;
        let in_node = f64::from(working.min(processor.file.node_cores())) / f64::from(working);
        let waiting = memory_cycles
            .filter(|_| working > 1 || has_memory_rate(processor))
            .map_or(0.0, |cycles| cycles * in_node);
        Ok(Self {
            cores,
            working_cores: working,
            cycles: (single_cycles / speedup).max(waiting),
            single_cycles,
            memory_lines: memory.total(),
            memory_cycles,
            is_saturated: waiting >= single_cycles / speedup
                && waiting > 0.0
                && is_ceiling(processor),
        })
    }

    /// The speed of the cores together, over that of as many that never waited for memory.
    pub fn efficiency(&self) -> f64 {
        self.single_cycles / f64::from(self.cores) / self.cycles
    }
}

fn has_memory_rate(processor: &Processor) -> bool {
    processor.transfer(processor.caches.len()).is_some_and(|row| row.rate.is_some())
}

/// Whether the memory's rate is a limit, and not just what the cores that could be measured drew.
fn is_ceiling(processor: &Processor) -> bool {
    let roof = |cores| processor.file.bandwidth_roof(eaves_result::Level::Memory, cores);
    let cores = processor.file.node_cores();
    has_memory_rate(processor)
        || roof(1)
            .zip(roof(cores))
            .is_some_and(|(one, all)| all < STILL_SCALING * one * f64::from(cores))
}
