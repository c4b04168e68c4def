//! `eaves stat`.
