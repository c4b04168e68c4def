//! Tests of the analysis, on profiles that are written by hand.

mod ceilings;
mod fixture;
mod runs;
mod verdicts;
