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
pub use file::{
    Bandwidth, Cache, Instruction, Latency, Level, MachineFile, Peak, Precision, Topology,
};
pub use model::{Architecture, Power, Rate, Target, Transfer};
pub use read::ReadError;

#[cfg(test)]
mod tests;
