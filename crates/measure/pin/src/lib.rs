//! Places a program's threads and memory, and audits where they were.
//!
//! OpenMP runtimes are told their places through the environment. Every other thread is placed by
//! `eaves-preload`, which reports back through the journal, a table of threads in shared memory.

mod contention;
mod diagnosis;
mod environment;
mod image;
mod journal;
mod memory;
mod plan;
mod procfs;
mod skip;
mod thread_table;
mod warning;
mod watch;

pub use memory::{MemoryError, MemoryPolicy};
pub use plan::{Plan, PlanError, Request};
pub use skip::{SkipMask, SkipMaskError};
pub use watch::{Findings, PlacementMonitor};

/// The CPUs of the `eaves pin` or `eaves stat` that started this process, if one did.
pub fn cpus_given_to_this_process() -> Option<Vec<u32>> {
    std::env::var(eaves_preload::protocol::ENV_CPUS)
        .ok()?
        .split(',')
        .map(|cpu| cpu.parse().ok())
        .collect()
}
