//! Finds the longest loop-carried dependency chain in a compiled loop.

use std::collections::HashMap;

use super::compiled_loop::CompiledLoop;
use super::instruction::Instruction;
use super::linear::LinearForm;
use super::registers::Registers;

/// After this many trips, the chain grows by the same amount in each trip.
const TRIPS: u32 = 12;

/// The latencies that the search for the chain needs, in cycles.
pub struct Latencies<'a> {
    /// The latency of each instruction, in its register form if it has one.
    pub instructions: &'a [f64],
    pub integer_load: f64,
    pub vector_load: f64,
    /// Whether the core eliminates moves between registers by renaming, so that they take no time.
    pub eliminates_moves: bool,
}

impl Latencies<'_> {
    fn load(&self, instruction: &Instruction) -> f64 {
        let mut registers = instruction.reads.iter().chain(&instruction.writes);
        if registers.any(|it| it.starts_with('v')) { self.vector_load } else { self.integer_load }
    }

    /// The latency from the register operands to the result. A load does not wait for those operands.
    fn own(&self, instruction: &Instruction, whole: f64) -> f64 {
        let has_load = instruction.loaded_bytes > 0 && instruction.register_form.is_none();
        match whole - self.load(instruction) {
            _ if instruction.is_move && self.eliminates_moves => 0.0,
            // Some of llvm-mca's models give an instruction only the latency of its load.
            rest if has_load && rest >= 0.0 => rest.max(instruction.reads.len().min(1) as f64),
            _ => whole,
        }
    }
}

impl CompiledLoop {
    /// The cycles per trip if latency were the only limit.
    pub fn dependency(&self, latencies: &Latencies) -> f64 {
        let mut registers = Registers::default();
        let addresses: Vec<_> = self.instructions.iter().map(|it| registers.run(it)).collect();
        let induction_variables = registers.induction_variables();
        let mut ready: HashMap<&str, f64> = HashMap::new();
        // This holds the time at which each stored value can be loaded again.
        let mut stored: HashMap<LinearForm, f64> = HashMap::new();
        let mut run = |trip: u32| {
            // Induction variables and addresses are computed ahead of the real work.
            ready.retain(|name, _| !induction_variables.contains(name));
            let all = self.instructions.iter().zip(latencies.instructions).zip(&addresses);
            for ((instruction, &latency), address) in all {
                let place = address.clone().and_then(|it| {
                    let by = LinearForm::constant(registers.advance(&it)?);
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
