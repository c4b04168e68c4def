//! The parameters of a kernel that its text does not fix.

use eaves_result::Precision;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub precision: Precision,
    /// The size of a cache line.
    pub line_bytes: usize,
    /// The names and values of the constants and scalars that `-D` sets.
    pub defines: Vec<(String, f64)>,
}
