//! The in-core time, which a unit of work takes when all its data is in L1.

mod analyser;
mod body;
mod compiled;
mod counted;
mod line_splits;
pub mod mca;
mod measured;
mod recurrence;
mod result;
mod table;

pub use analyser::Analyser;
pub use body::AnalysisError;
pub use compiled::analyse;
pub use counted::estimate;
pub use result::{InCore, InCoreOrigin, Port};
