//! The JSON documents of `eaves stat`: the result of a run, and the lines of a timeline.
//!
//! The documents of jobs and reports are built from the same parts. Read any of them with
//! [`crate::schema::parse`], which checks the version first.

mod by_figure;
mod document;
mod figure_note;
mod region;

pub use by_figure::{ByFigure, Number, Origins, Values};
pub use document::{Document, Interval, RankIdentity, TimelineLine, Watched};
pub use figure_note::{FigureNote, Source};
pub use region::{Counts, Domain, DomainKind, Region, Scope, Thread};

#[cfg(test)]
mod tests;
