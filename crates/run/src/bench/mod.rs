//! The microbenchmarks of `eaves bench`.
//!
//! Most have two steps. `Plan::new` checks a request against the machine, so that a front end can
//! report mistakes and open its outputs early. The plan then measures and returns a typed result.

pub mod barrier;
pub mod c2c;
mod cpus;
pub mod kernel;
pub mod latency;
pub mod markers;
mod progress;
mod range;
pub mod smt;
mod warnings;

pub use progress::Progress;
pub use range::SizeRange;
pub use warnings::describe_disturbances;
