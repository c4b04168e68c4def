//! Parsers for the values that several commands take.

pub use eaves_options::{group_names, time};
