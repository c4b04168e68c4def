//! `eaves pin`.
