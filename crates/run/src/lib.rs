//! The commands of eaves as library functions. Each takes a typed request and returns a typed
//! result. The front ends parse, call one of these, and render.

pub mod bench;
pub mod control;
pub mod doctor;
pub mod list;
pub mod machine;
pub mod merge;
pub mod model;
pub mod mpirun;
pub mod pin;
pub mod placement;
pub mod rank;
mod ranks_merger;
mod recorded;
pub mod report;
mod series;
pub mod stat;
pub mod tune;
pub mod validate;

pub use ranks_merger::JobResult;

/// Receives a warning that cannot wait for the result, because the user should see it before a long
/// run starts.
pub type Warn<'a> = &'a dyn Fn(&str);
