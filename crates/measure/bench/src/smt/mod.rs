//! How two CPUs slow each other: which share a core, and what that costs each kind of work.

mod duel;
mod integer;
mod matrix;
mod siblings;
mod work;

pub use matrix::{Pairing, matrix, working_set};
pub use siblings::{Contention, contention, find_siblings};
pub use work::Kind;
