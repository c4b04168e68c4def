//! The changes that are in force, which any user may see.

use eaves_access::to_problem;
use eaves_helper::{DIRECTORY, Layer, Store};
use schemars::JsonSchema;
use serde::Serialize;

use eaves_result::Problem;

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct RecordedChange {
    pub uid: u32,
    pub pid: i32,
    /// It was made without a command, and stays until it is restored.
    pub is_kept: bool,
    pub old: Vec<OldValue>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct OldValue {
    pub place: String,
    pub value: String,
}

/// The oldest first.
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
