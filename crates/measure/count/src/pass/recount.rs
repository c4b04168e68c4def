//! Computes figures from shared counts that no program has written, for tests and the fuzzer.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use eaves_launch::{Exit, Outcome, Usage};
use eaves_shared_counts::SharedCounts;

use super::run_data::RunData;
use crate::measurement::Region;
use crate::metrics::with_metrics;
use crate::plan::Plan;
use crate::pmu::BrokerCounts;

const TOKEN: u64 = 7;

/// Returns the regions and warnings of process `pid`, as if it had run for a second and written
/// what `fill` writes. A tick is a nanosecond. The memory must be zeroed, and the result is `None`
/// if it is too small.
pub fn recount(
    plan: &Plan,
    pid: u32,
    memory: &[AtomicU64],
    fill: impl FnOnce(SharedCounts<'_>),
) -> Option<(Vec<Region>, Vec<String>)> {
    let (pass, _) = plan.passes();
    let elapsed = Duration::from_secs(1);
    let shared_counts = SharedCounts::create(memory, TOKEN, pass.slots)?;
    fill(shared_counts);
    let (exit, usage) = (Exit::Code(0), Usage::default());
    let run = RunData {
        pass: &pass,
        shared_counts,
        outcome: Outcome { pid, exit, elapsed, usage, interruption: None },
        totals_only: false,
        seconds_per_tick: 1e-9,
        end_ticks: elapsed.as_nanos() as u64,
        started: Instant::now() - elapsed,
        is_alive: |_| false,
        main_usage: None,
        main_migrations: None,
        main_cpu: None,
        events: BrokerCounts::default(),
    };
    let (regions, warnings) = run.read(shared_counts.is_intact(TOKEN));
    let regions = regions.into_iter().map(|region| with_metrics(plan, region));
    Some((regions.collect(), warnings.iter().map(ToString::to_string).collect()))
}
