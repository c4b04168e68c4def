//! The commands that measure energy, and that show or change clocks, SMT, prefetchers and the page cache.

pub mod change;
mod checks;
pub mod freq;
pub mod memsweep;
pub mod power;
pub mod prefetch;
pub mod restore;
pub mod smt;
pub mod smt_compare;
pub mod sweep;
pub mod top;
pub mod waiting;

pub use crate::series::OnRun;
pub use checks::{Check, checks};
