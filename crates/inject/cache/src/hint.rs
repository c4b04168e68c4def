//! Hints for the optimiser.

/// Tells the compiler that a branch is rare. `core::hint::cold_path` needs Rust 1.95.
#[cold]
#[inline]
pub fn cold_path() {}
