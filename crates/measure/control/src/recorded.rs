//! Reads the record of the changes that are in force. Any user may read it.

use eaves_access::to_problem;
use eaves_helper::{DIRECTORY, Layer, Store};
use schemars::JsonSchema;
use serde::Serialize;

use eaves_result::Problem;

/// A change that is in force, with the user and the process that made it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct RecordedChange {
    pub uid: u32,
    pub pid: i32,
    /// Whether it was made without a program, and so stays until it is restored.
    pub is_kept: bool,
    /// The values from before the change.
    pub old: Vec<OldValue>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct OldValue {
    /// A file or a register.
    pub place: String,
    pub value: String,
}

/// Returns the changes that are in force, oldest first.
pub fn recorded() -> Result<Vec<RecordedChange>, Problem> {
    let describe = |layer: Layer| RecordedChange {
        old: layer
            .old_values()
            .map(|(place, value)| OldValue { place, value: value.into() })
            .collect(),
        uid: layer.owner.uid,
        pid: layer.owner.pid,
        is_kept: layer.is_kept,
    };
    Ok(Store::new(DIRECTORY).layers().map_err(to_problem)?.into_iter().map(describe).collect())
}
