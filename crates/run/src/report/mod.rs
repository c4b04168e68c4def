//! `eaves report` and `eaves diff` as library functions.
//!
//! [`run`] profiles a program and analyses the profile. [`open`] reads a saved result, and [`compare`]
//! compares two.

mod attach;
mod excerpt;
mod profiling;
mod replay;
mod saved;

pub use eaves_profiler::{Runs, SampledCode, group};
pub use eaves_window::Excerpt;
pub use profiling::{Hooks, Method, Outcome, Request, Subject, build_profile, run};
pub use saved::{CompareError, LoadError, compare, open};
