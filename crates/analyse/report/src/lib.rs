//! Analyses a profile: what each hot loop does, which ceiling limits it, and what to try.
//!
//! [`analyse`] turns a profile and a machine file into a [`Document`]. A saved result is parsed into
//! the same type, and [`diff`] compares two of them. Nothing here opens a file or runs a program.
//! The rules are in `ceilings.rs`, `verdicts.rs` and `causes.rs`.

mod analysis;
mod call_tree;
mod causes;
mod ceilings;
mod code_rows;
mod completeness;
mod coverage;
mod data;
mod diagnosis;
pub mod diff;
mod document;
mod events;
mod excerpt;
mod figures;
mod finding;
mod frames;
mod job;
mod kinds;
mod names;
mod obstacle;
mod parse;
mod place;
mod prediction;
mod regions;
mod roofs;
mod sources;
mod stacks;
mod totals;
mod verdicts;
mod warnings;

pub use analysis::analyse;
pub use call_tree::{CallTree, TreeFrame, TreeLane, TreeNode};
pub use document::*;
pub use job::ReportMerger;
pub use kinds::{
    ActivityKind, CeilingKind, LEVELS, Scope, Storage, VectorWidth, VerdictKind, level_figure,
    level_label,
};
pub use names::brief_name;
pub use parse::ParseError;
pub use regions::complete_stat_result;
pub use sources::{SourceNeeds, source_needs};

#[cfg(test)]
mod tests;
