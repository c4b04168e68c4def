//! The machine file, which describes a machine's caches, peaks and bandwidths in versioned, editable
//! text, and the roofline that follows from it.

mod bundled;
mod check;
mod fields;
mod file;
mod fit;
mod kerncraft;
mod names;
mod pipeline;
mod power;
mod read;
mod roofline;
mod transfer;
mod width;
mod write;

pub use bundled::bundled_names;
pub use file::{Bandwidth, Cache, Instruction, Latency, MachineFile, Peak, Target, Topology};
pub use names::{IsaName, Kernel, Mix, Operation};
pub use pipeline::Pipeline;
pub use power::Power;
pub use read::ReadError;
pub use roofline::{LineTraffic, Roofline};
pub use transfer::{Rate, Transfer};

#[cfg(test)]
mod tests;
