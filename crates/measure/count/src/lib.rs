//! Counting what a program does.
//!
//! A [`Group`] is formulas over [`Quantity`] names. A [`Plan`] gives each quantity a source, and
//! [`measure`] runs the program and gives a [`Measurement`] in which every figure has an origin.
//! [`observe`] does the same for whole CPUs, a cgroup or a running process.

mod cause;
mod group;
mod group_serde;
mod input;
mod interim;
mod library;
mod measure;
mod measurement;
mod observe;
mod omission;
mod pass;
mod plan;
pub mod pmu;
mod quantity;
mod replay;
mod separate;
mod timeline;
mod warning;

pub use eaves_overlap::ACTIVE_SECONDS;
pub use group::{Group, GroupError, Metric};
pub use interim::Interim;
pub use library::Library;
pub use measure::{Companion, Sinks, measure, measure_with_sinks};
pub use measurement::{Column, Domain, Measurement, Region, Scope, Thread};
pub use observe::{ObserveError, Observer, Snapshot, Until, observe};
pub use pass::{RunError, has_fast_clock, recount};
pub use plan::{Plan, Request, Source, Watched, check_names};
pub use quantity::{QUANTITIES, Quantity};
pub use separate::measure_separately;
pub use timeline::Timeline;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { cases: 500, ..eaves_testkit::seeded() }
}
