//! The commands for energy, clocks and SMT.

mod checks;

pub use checks::{Check, checks};
