//! Scales the ECM model to several cores. The speed-up is linear until memory bandwidth saturates.

use eaves_ecm::{Ecm, LinkTraffic, Processor, memory_rate};
use eaves_result::Problem;
use schemars::JsonSchema;
use serde::Serialize;

use crate::incore::InCore;
use crate::team::Team;

/// If the measured bandwidth scaled with at least this parallel efficiency, it was not saturated.
const UNSATURATED_EFFICIENCY: f64 = 0.85;

/// A team of threads, and the traffic that each of them causes on each link.
pub struct TeamTraffic {
    pub team: Team,
    pub lines: Vec<LinkTraffic>,
}

/// The prediction for one core count. It assumes adjacent cores with one thread each, and data in
/// each thread's own NUMA node.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct ScalingPoint {
    pub cores: u32,
    /// The number of cores that get any work.
    pub working_cores: u32,
    /// The cycles per unit of work, with all cores working together.
    pub cycles: f64,
    /// The cycles of one core that has the memory to itself, with the traffic of this core count.
    pub single_cycles: f64,
    /// The cache lines to and from memory, per unit of work.
    pub memory_lines: f64,
    /// The cycles that those lines take at the saturated bandwidth, if the machine file has it.
    pub memory_cycles: Option<f64>,
    /// Whether these cores saturate the memory bandwidth.
    pub is_saturated: bool,
}

impl ScalingPoint {
    /// `traffic` must be for this team, because sharing a cache can break a layer condition.
    pub fn new(
        processor: &Processor,
        in_core: &InCore,
        traffic: &[LinkTraffic],
        team: Team,
        clock_hertz: f64,
    ) -> Result<Self, Problem> {
        let single_cycles = Ecm::new(processor, in_core.time(), traffic, clock_hertz)?.cycles;
        let memory = &traffic[traffic.len() - 1];
        let bytes =
            memory.occupying(processor.is_duplex(traffic.len())) * processor.line_bytes as f64;
        let memory_cycles =
            memory_rate(processor, memory, clock_hertz).map(|rate| bytes * clock_hertz / rate);
        // The NUMA node with the most threads limits the speed.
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

    /// The parallel efficiency: the speed of these cores over their speed without a bandwidth limit.
    pub fn efficiency(&self) -> f64 {
        self.single_cycles / f64::from(self.cores) / self.cycles
    }
}

fn has_memory_rate(processor: &Processor) -> bool {
    processor.transfer(processor.caches.len()).is_some_and(|row| row.rate.is_some())
}

/// Whether the memory bandwidth is a real limit, and not just what the measured cores could draw.
fn is_ceiling(processor: &Processor) -> bool {
    let roofline = eaves_machine::Roofline::new(&processor.file);
    let roof = |cores| roofline.measured_bandwidth(eaves_result::Level::Memory, cores);
    let cores = processor.file.node_cores();
    has_memory_rate(processor)
        || roof(1)
            .zip(roof(cores))
            .is_some_and(|(one, all)| all < UNSATURATED_EFFICIENCY * one * f64::from(cores))
}
