//! The machine file: what a machine can do, as versioned and hand-editable text.

mod bundled;
mod ceilings;
mod fields;
mod file;
mod fit;
mod kerncraft;
mod model;
mod read;
mod write;

pub use bundled::bundled_names;
pub use file::{Bandwidth, Cache, Instruction, Latency, MachineFile, Peak, Topology};
pub use model::{Power, Rate, Target, Transfer};
pub use read::ReadError;

#[cfg(test)]
mod tests;
