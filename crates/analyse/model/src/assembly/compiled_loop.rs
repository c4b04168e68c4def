//! The compiled form of a source loop.

use super::instruction::Instruction;

/// The body of a compiled loop, and the part of the nest that it does.
pub struct CompiledLoop {
    pub instructions: Vec<Instruction>,
    /// The number of source iterations in one trip.
    pub iterations: u32,
    /// The depth of the source loop that it stands for. Deeper loops were fully unrolled.
    pub depth: usize,
    /// A function that each trip calls.
    pub callee: Option<String>,
    /// Whether its source lines have no other loop, and no call such as `memcpy` in place of one.
    pub is_alone: bool,
}

impl CompiledLoop {
    /// Counts the loads, or the stores, without spills. One that is wider than a vector counts as several.
    pub fn accesses(&self, writes: bool, vector_bytes: u64) -> f64 {
        let own = self.instructions.iter().filter(|it| it.address.is_some());
        let bytes = own.map(|it| if writes { it.stored_bytes } else { it.loaded_bytes });
        bytes.map(|bytes| (bytes as u64).div_ceil(vector_bytes) as f64).sum()
    }

    /// The vector length in iterations, judged by the widest access.
    pub fn lanes(&self, element_bytes: u32) -> u32 {
        (self.widest_access() / element_bytes).clamp(1, self.iterations)
    }

    /// The width of the widest load or store, in bytes.
    pub fn widest_access(&self) -> u32 {
        let widest = self
            .instructions
            .iter()
            .filter(|it| it.address.is_some())
            .map(|it| it.loaded_bytes.max(it.stored_bytes))
            .max();
        widest.unwrap_or(0) as u32
    }
}
