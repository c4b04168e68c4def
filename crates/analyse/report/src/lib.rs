//! Analyses a profile: what each hot loop does, which ceiling limits it, and what to try.
//!
//! [`analyse`] turns a profile and a machine file into a [`Document`]. A saved result is parsed into
//! the same type, and [`diff`] compares two of them. Nothing here opens a file or runs a program.
//! The rules are in `ceilings.rs` and `verdicts.rs`.

mod analysis;
mod ceilings;
mod code_rows;
mod completeness;
mod coverage;
pub mod diff;
mod document;
mod figures;
mod job;
mod kinds;
mod parse;
mod place;
mod regions;
mod roofs;
mod totals;
mod verdicts;
mod warnings;

pub use analysis::analyse;
pub use document::*;
pub use job::ReportMerger;
pub use kinds::{CeilingKind, LEVELS, Scope, VectorWidth, VerdictKind, level_figure, level_label};
pub use parse::ParseError;
pub use regions::complete_stat_result;
pub use totals::{Selection, select};

#[cfg(test)]
mod tests;
