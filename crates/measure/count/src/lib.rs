//! Counts what a program does, from the kernel, hardware counters or instrumentation.
//!
//! A [`Group`] is a set of formulas over [`Quantity`] names. A [`Plan`] gives each quantity a
//! source. [`measure`] runs the program and returns a [`Measurement`], in which every figure has an
//! origin. [`observe`] does the same for whole CPUs, a cgroup or a running process.

mod cause;
mod code_timer;
mod companion;
mod effort;
mod error;
mod escape;
mod estimates;
mod group;
mod group_serde;
mod host;
mod interim;
mod library;
mod measure;
mod measurement;
mod metrics;
mod observe;
mod omission;
mod pass;
mod plan;
pub mod pmu;
mod quantity;
mod region_watch;
mod replay;
mod separate;
mod sinks;
mod timeline;
mod warning;

pub use companion::{Companion, poll_companion};
pub use eaves_overlap::ACTIVE_SECONDS;
pub use eaves_result::stat::{Scope, Source, Watched};
pub use error::{ObserveError, RunError};
pub use estimates::{Estimate, Estimates};
pub use group::{Group, GroupError, Metric};
pub use interim::Interim;
pub use library::Library;
pub use measure::{measure, measure_with_sinks};
pub use measurement::{Column, Domain, Measurement, Region, Spread, Thread};
pub use observe::{Observer, Snapshot, Until, observe};
pub use pass::{has_fast_clock, recount};
pub use plan::{Estimating, Plan, Request, check_names};
pub use quantity::{QUANTITIES, Quantity};
pub use region_watch::{LoggedCalls, Part, PartState, RegionName, RegionWatch};
pub use separate::measure_separately;
pub use sinks::Sinks;
pub use timeline::Timeline;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { cases: 500, ..eaves_testkit::seeded() }
}
