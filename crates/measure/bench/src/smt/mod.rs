//! Measures SMT interference: which CPUs share a core, and how much that slows each workload.

mod integer;
mod matrix;
mod pair;
mod siblings;
mod work;

pub use matrix::{Pairing, matrix, working_set};
pub use siblings::{Contention, contention, find_siblings};
pub use work::Workload;
