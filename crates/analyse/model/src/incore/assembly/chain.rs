//! The longest chain of dependent instructions that runs from trip to trip of a compiled loop.

use std::collections::HashMap;

use super::linear::{Linear, Registers};
use super::{Instruction, Loop};

/// The chain grows by the same amount in each trip once this many have run.
const TRIPS: u32 = 12;

/// In cycles.
pub struct Latencies<'a> {
    /// By instruction, of the unloaded forms where there are such.
    pub instructions: &'a [f64],
    pub integer_load: f64,
    pub vector_load: f64,
    /// Whether a copy from register to register takes no time, as the core only renames it.
    pub eliminates_moves: bool,
}

impl Latencies<'_> {
    fn load(&self, instruction: &Instruction) -> f64 {
        let mut registers = instruction.reads.iter().chain(&instruction.writes);
        if registers.any(|it| it.starts_with('v')) { self.vector_load } else { self.integer_load }
    }

    /// From its operands in registers to its result. Its load does not wait for those.
    fn own(&self, instruction: &Instruction, whole: f64) -> f64 {
        let has_load = instruction.loaded_bytes > 0 && instruction.unloaded.is_none();
        match whole - self.load(instruction) {
            _ if instruction.is_move && self.eliminates_moves => 0.0,
            // Some of llvm-mca's models give an operation no more cycles than its load alone.
            rest if has_load && rest >= 0.0 => rest.max(instruction.reads.len().min(1) as f64),
            _ => whole,
        }
    }
}

impl Loop {
    /// The cycles by which each trip must follow the last, if there were no limit but latency.
    pub fn dependency(&self, latencies: &Latencies) -> f64 {
        let mut registers = Registers::default();
        let addresses: Vec<_> =
            self.instructions.iter().map(|it| registers.run(it).flatten()).collect();
        let counters = registers.counters();
        let mut ready: HashMap<&str, f64> = HashMap::new();
        // When each value that was stored can be loaded again.
        let mut stored: HashMap<Linear, f64> = HashMap::new();
        let mut run = |trip: u32| {
            // Counters and addresses run ahead of the work.
            ready.retain(|name, _| !counters.contains(name));
            let all = self.instructions.iter().zip(latencies.instructions).zip(&addresses);
            for ((instruction, &latency), address) in all {
                let place = address.clone().and_then(|it| {
                    let by = Linear::constant(registers.advance(&it)?);
                    Some(it.plus(&by, trip.into()))
                });
                let loaded = place.as_ref().filter(|_| instruction.loaded_bytes > 0);
                let operands = instruction.reads.iter().filter_map(|it| ready.get(it.as_str()));
                let start = operands.chain(loaded.and_then(|it| stored.get(it))).copied();
                let done = start.fold(0.0, f64::max) + latencies.own(instruction, latency);
                let place = place.filter(|_| instruction.stored_bytes > 0);
                stored.extend(place.map(|it| (it, done + latencies.load(instruction))));
                ready.extend(instruction.writes.iter().map(|it| (it.as_str(), done)));
            }
            ready.values().copied().fold(0.0, f64::max)
        };
        let ends: Vec<f64> = (0..2 * TRIPS).map(&mut run).collect();
        (ends[ends.len() - 1] - ends[TRIPS as usize - 1]) / f64::from(TRIPS)
    }
}
