//! The in-core time, which a unit of work takes when all its data is in L1.

mod compiled;
mod counted;
mod line_splits;
pub mod mca;
mod measured;
mod recurrence;
mod result;
mod table;

pub use compiled::{Analyser, AnalysisError};
pub use counted::estimate;
pub use result::{InCore, InCoreOrigin, Port};
