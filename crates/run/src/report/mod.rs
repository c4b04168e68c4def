//! `eaves report`.
