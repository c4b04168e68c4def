//! Builds an [`eaves_profile::Profile`] from a program's two runs.
//!
//! The inputs are the samples of the native run, the engine's counts by basic block from the
//! instrumented run, and the ELF files that both runs executed.

mod blocks;
mod builder;
mod code_map;
mod counts;
mod regions;
mod samples;
mod source;

pub use builder::{ProfileBuilder, Runs};
pub use regions::group;
