//! `eaves report` and `eaves diff` as library functions.
//!
//! [`run`] profiles a program and analyses the profile. [`open`] reads a saved result, and [`compare`]
//! compares two.

mod observer;
mod profiling;
mod saved;

pub use eaves_profiler::{Runs, group};
pub use profiling::{Hooks, Outcome, Request, build_profile, run};
pub use saved::{CompareError, LoadError, compare, open};
