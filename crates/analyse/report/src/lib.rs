//! From two runs of a program to its hot loops: what each does, what limits it, and what to try.
//!
//! [`assemble`] joins a native run's samples with an instrumented run's profile, and gives a
//! [`Document`]. That is also what a saved result is read as, and what [`diff`] compares.

mod assemble;
mod completeness;
mod counts;
mod coverage;
pub mod diff;
mod document;
mod load;
mod locate;
mod loops;
mod pieces;
mod regions;
mod roofs;
mod sheet;
mod vector_width;
mod verdict;

pub use assemble::{Runs, assemble};
pub use document::*;
pub use load::LoadError;
pub use regions::group;
pub use roofs::Ceilings;
