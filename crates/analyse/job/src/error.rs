//! Why a rank's document cannot be merged, or a saved job cannot be read.

use eaves_result::Problem;
use eaves_result::schema::ParseError;

/// The limit on a job's ranks. It bounds the memory that the list of missing ranks can take.
pub const MAX_RANKS: u32 = 1 << 22;
/// The limit on the figures of all ranks together.
pub const MAX_FIGURES: usize = 1024;

/// Each `origin` names a document, by its file or by its rank.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// This document is unusable, but the other ranks can still be merged.
    #[error("{origin}: {flaw}")]
    Unreadable { origin: String, flaw: Flaw },
    #[error("{origin}: it is a merged job already")]
    Merged { origin: String },
    /// Two documents cannot be from the same run.
    #[error("{}", Problem::new(
        format!("{first} and {second} {difference}"),
        "give the files of one run; %j in -o keeps runs apart",
    ))]
    Mismatch { first: String, second: String, difference: String },
}

/// What makes a document unusable.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("it is cut short: {0}")]
    Truncated(serde_json::Error),
    #[error("it is not JSON; give `eaves stat` --json, or a name that ends in .json")]
    NotJson,
    #[error("it names no rank, so `eaves stat` did not write it under a launcher")]
    NoRank,
    #[error("it says rank {rank} of {size}; a job has 1 to {MAX_RANKS} ranks, from 0")]
    RankOutOfRange { rank: u32, size: u32 },
    #[error("it has the region {0:?} twice")]
    RepeatedRegion(String),
    #[error("it has no regions")]
    NoRegions,
    #[error("its {0} is below zero")]
    NegativeCount(String),
    #[error("a job may have {MAX_FIGURES} figures at most")]
    TooManyFigures,
}

impl Flaw {
    pub(crate) fn in_document(self, origin: &str) -> MergeError {
        MergeError::Unreadable { origin: origin.into(), flaw: self }
    }
}
