//! A profile of a run.
