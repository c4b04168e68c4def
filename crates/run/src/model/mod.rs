//! `eaves model`.
