//! Predicts the speed and energy of a loop nest with layer conditions, the Execution-Cache-Memory
//! (ECM) model and the Roofline model.
//!
//! A [`program::Program`] selects the nests of a source file, and [`predict::predict`] combines the
//! models for one of them. Cache lines and cycles are per *unit of work*, which is the number of
//! iterations that fill one cache line.

pub mod assembly;
mod bottleneck;
mod caveats;
pub mod code;
pub mod define;
pub mod energy;
pub mod error;
pub mod format;
pub mod harness;
pub mod incore;
pub mod predict;
pub mod program;
pub mod report;
pub mod roofline;
pub mod scaling;
mod selection;
pub mod settings;
pub mod sweep;
pub mod team;
pub mod tool;
pub mod toolchain;
pub mod totals;
pub mod traffic;
mod translation;
pub mod validation;
pub mod versions;
pub mod work;

pub use selection::{Selection, select};

#[cfg(test)]
mod tests;
