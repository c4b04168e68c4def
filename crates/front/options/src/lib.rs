//! The command-line options that several commands and front ends share.

mod placement;
mod report;
mod simulation;
mod stat;
mod values;

pub use placement::PlacementArgs;
pub use report::ReportArgs;
pub use simulation::CacheArgs;
pub use stat::StatArgs;
pub use values::{group_names, time};
