//! What a result lacks, in a form that programs can read. Warnings tell people the same.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Omissions = IndexSet<Omission>;

/// Something that the result lacks.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Omission {
    pub kind: OmissionKind,
    /// The affected region, or null if any region may be affected.
    pub region: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OmissionKind {
    RunningProcesses,
    SavedEarly,
    Interrupted,
    OpenCall,
    IgnoredMarkers,
    OtherThreads,
    LostCounts,
    Undecodable,
    RunsDiffer,
    /// A kind that a later release has added.
    #[serde(other)]
    Unknown,
}

impl From<OmissionKind> for Omission {
    fn from(kind: OmissionKind) -> Self {
        Self { kind, region: None }
    }
}
