//! What a result must offer to be written as text, JSON or CSV.

use crate::render::{Cell, TextStyle};

/// A command's result. Its JSON form is its `Serialize`, with `"schema": 1` put first.
pub trait Report: serde::Serialize {
    fn text(&self, text_style: &TextStyle) -> String;
    /// The header row, then the data. A last column, `schema`, is added to them.
    fn csv(&self) -> Vec<Vec<Cell>>;
}
