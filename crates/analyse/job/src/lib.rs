//! One result for a job, from the JSON that `eaves stat` wrote for each rank.
//!
//! A [`Merger`] takes the ranks in any order and keeps a row of numbers for each. Totals add the
//! quantities up and work the metrics out again, as `stat` does over threads.

mod columns;
mod input;
mod job;
mod merger;
mod parse;
mod ranges;
mod region;
mod rows;
mod spread;

pub use job::{Figure, Job, Missing, RankInfo, Region, Slice, Spreads, Total};
pub use merger::{MergeError, Merger, remedy_in_a_job};
pub use ranges::ranges;
pub use rows::{Number, Row, Rows};
pub use spread::{Member, Spread};

use eaves_result::SCHEMA;

#[cfg(test)]
mod tests;
