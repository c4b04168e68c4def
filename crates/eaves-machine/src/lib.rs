//! The machine file: what a machine can do, as versioned and hand-editable text.

mod ceilings;
mod fields;
mod file;
mod read;
mod write;

pub use file::{
    Bandwidth, Cache, Instruction, Latency, Level, MachineFile, Peak, Precision, Topology,
};
pub use read::ReadError;

#[cfg(test)]
mod tests;
