//! `eaves machine`.
