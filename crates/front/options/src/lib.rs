//! The command-line options that several commands and front ends share.

mod placement;
mod simulation;

pub use placement::PlacementArgs;
pub use simulation::{CacheArgs, SimulationArgs};
