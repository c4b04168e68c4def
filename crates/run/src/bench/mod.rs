//! `eaves bench`.
