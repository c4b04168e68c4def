//! The changes that are in force, which any user may see.

use eaves_helper::{DIRECTORY, Layer, Store};
use serde::Serialize;

use eaves_result::Problem;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Recorded {
    pub uid: u32,
    pub pid: i32,
    /// It was made without a command, and stays until it is restored.
    pub is_kept: bool,
    pub old: Vec<OldValue>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OldValue {
    pub place: String,
    pub value: String,
}

/// The oldest first.
pub fn recorded() -> Result<Vec<Recorded>, Problem> {
    let describe = |layer: Layer| Recorded {
        old: layer
            .old_values()
            .map(|(place, value)| OldValue { place, value: value.into() })
            .collect(),
        uid: layer.owner.uid,
        pid: layer.owner.pid,
        is_kept: layer.is_kept,
    };
    Ok(Store::new(DIRECTORY)
        .layers()
        .map_err(crate::link::from_helper)?
        .into_iter()
        .map(describe)
        .collect())
}
