//! Counting what a program does.
//!
//! A [`Group`] is formulas over [`Quantity`] names. A [`Plan`] gives each quantity a source, and
//! [`measure`] runs the program and gives a [`Measurement`] in which every figure has an origin.

mod cause;
mod figure;
mod formula;
mod group;
mod input;
mod library;
mod measure;
mod measurement;
mod pass;
mod plan;
pub mod pmu;
mod quantity;
mod replay;
mod suggest;
mod warning;

pub use cause::Cause;
pub use figure::{Figure, Origin};
pub use group::{Group, GroupError, Metric};
pub use library::Library;
pub use measure::{Companion, measure};
pub use measurement::{Column, Measurement, Region, Scope, Thread};
pub use pass::{RunError, has_fast_clock};
pub use plan::{Plan, Request, Source};
pub use quantity::{QUANTITIES, Quantity};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { cases: 500, ..eaves_testkit::seeded() }
}
