//! `eaves restore`: shows, undoes or forgets the recorded changes to the machine.

use eaves_control::{Helper, HelperConnection, RecordedChange, Request, recorded};
use eaves_result::Problem;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Warn;

/// What becomes of the recorded changes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// They stay in force, and are only shown.
    Recorded,
    /// They are undone.
    Restored,
    /// They stay in force, and their record is dropped.
    Forgotten,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recorded => "recorded",
            Self::Restored => "restored",
            Self::Forgotten => "forgotten",
        }
    }
}

/// The changes that were recorded, and what became of them.
#[derive(Serialize, JsonSchema)]
pub struct RestoreReport {
    pub outcome: Outcome,
    /// The changes, oldest first.
    pub changes: Vec<RecordedChange>,
}

/// Brings about `outcome` for every recorded change.
pub fn restore(outcome: Outcome, warn: Warn<'_>) -> Result<RestoreReport, Problem> {
    let changes = recorded()?;
    let request = match outcome {
        Outcome::Recorded => None,
        Outcome::Restored => Some(Request::Restore),
        Outcome::Forgotten => Some(Request::Forget),
    };
    if let Some(request) = request.filter(|_| !changes.is_empty()) {
        HelperConnection::default().execute(&request)?.iter().for_each(|warning| warn(warning));
    }
    Ok(RestoreReport { outcome, changes })
}
