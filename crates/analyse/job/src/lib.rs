//! Merges the documents that `eaves stat` wrote for the ranks of a job into one result.
//!
//! A [`Merger`] takes the ranks in any order, and keeps a row of numbers for each. A total sums the
//! quantities and evaluates the metrics on those sums, as `stat` does over threads.

mod causes;
mod columns;
mod error;
mod job;
mod merger;
mod ranges;
mod read;
mod region;
mod roster;
mod rows;
mod spread;
mod warnings;

pub use causes::remedy_in_a_job;
pub use error::{Flaw, MAX_RANKS, MergeError};
pub use job::{Job, Kind, MissingRank, RankInfo, Region, Slice, Spreads};
pub use merger::Merger;
pub use ranges::ranges;
pub use roster::Roster;
pub use rows::{Row, Rows, Subject};
pub use spread::{Observation, Spread};

#[cfg(test)]
mod tests;
