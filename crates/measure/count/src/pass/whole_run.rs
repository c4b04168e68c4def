//! The region "(program)". Its total is the whole program's, or unavailable; it is never the sum
//! of only those threads that happened to be seen.

use std::time::Duration;

use eaves_shared_counts::Slots;
use eaves_sys::os;

use super::Remains;
use super::figures::{Maker, Tally};
use super::threads::Threads;
use crate::cause;
use crate::measurement::{Region, Scope, totals};
use crate::warning::Warning;
use eaves_result::{Figure, Origin};

/// How much CPU time may be missing from the threads, as a share and in seconds. A new process runs
/// a little before it reports, and usage also has the kernel's clearing up after it.
const PMU_SLACK: (f64, f64) = (0.02, 0.002);
const USAGE_SLACK: (f64, f64) = (0.1, 0.01);

pub fn region(
    remains: &Remains<'_>,
    maker: &Maker<'_>,
    threads: &Threads,
    warnings: &mut Vec<Warning>,
) -> Region {
    let (slots, usage) = (remains.pass.slots, remains.outcome.usage);
    let lives = threads.lives.iter().enumerate();
    let mut shown: Vec<_> =
        lives.map(|(number, life)| life.with_figures(number, maker.figures(&life.tally))).collect();
    let mut total = totals(remains.pass.plan, shown.iter().map(|thread| &thread.figures));
    let elapsed = maker.kernel_figure(remains.outcome.elapsed.as_secs_f64());
    remains.pass.plan.share_calls(&mut total, Figure::new(1.0, Origin::Exact), elapsed);

    let cpu_time = usage.user + usage.system;
    let seen = |slot: usize| {
        threads.lives.iter().map(|life| life.tally.counts[slot] as f64 * 1e-9).sum::<f64>()
    };
    // Seconds beyond the slack that the threads' nanoseconds in this slot do not account for.
    let unseen = |cpu_time: Duration, slot: usize, (share, seconds): (f64, f64)| {
        let complete = threads.lives.iter().all(|life| life.tally.gap_in(1 << slot).is_none());
        Some(cpu_time.as_secs_f64() - seen(slot))
            .filter(|&unseen| complete && unseen > share * cpu_time.as_secs_f64() + seconds)
    };
    let unseen_usage = slots
        .usage
        .then(|| unseen(cpu_time, slots.usage_range().start + os::CPU_NANOSECONDS, USAGE_SLACK))
        .flatten();
    let misses_events = slots.pmu != 0
        && !remains.totals_only
        && unseen(
            remains.events.to_account_for.unwrap_or(cpu_time),
            slots.pmu_range().start,
            PMU_SLACK,
        )
        .is_some();

    // The kernel's total leaves out processes that nobody waited for. Then the threads' sum is better.
    let threads_have_more = slots.usage
        && seen(slots.usage_range().start + os::CPU_NANOSECONDS)
            > 1.01 * cpu_time.as_secs_f64() + 0.001;
    let mut kernel = Tally::new(1);
    let counts = [
        cpu_time.as_nanos() as u64,
        usage.minor_faults,
        usage.major_faults,
        usage.voluntary_switches,
        usage.involuntary_switches,
    ];
    kernel.fill(slots.usage_range(), Ok(&counts));
    let running = (threads.running_processes != 0).then_some(&cause::STILL_RUNNING);
    for (column, figure) in total.iter_mut().enumerate() {
        let is_in = |range| maker.slots_of(column) & Slots::set_of(range) != 0;
        let incomplete = match () {
            () if is_in(slots.usage_range()) && !threads_have_more => {
                *figure = maker.figure(column, &kernel);
                None
            }
            () if is_in(slots.migrations_range()) => unseen_usage.map(|_| &cause::UNSEEN_THREADS),
            () if is_in(slots.pmu_range()) => {
                running.or(misses_events.then_some(&cause::UNSEEN_THREADS))
            }
            () if is_in(slots.exact_range()) => threads.uncounted.or(remains.no_room()).or(running),
            () => None,
        };
        *figure = incomplete.map_or(*figure, Figure::Unavailable);
    }

    if remains.totals_only {
        shown.clear();
        warnings.extend((!remains.pass.plan.request.totals_only).then_some(Warning::TotalsOnly));
    } else {
        warnings.extend(unseen_usage.map(Warning::UnseenCpuTime));
    }
    warnings.extend(
        (threads.running_processes != 0)
            .then_some(Warning::StillRunning(threads.running_processes)),
    );
    let mut region = Region::whole(Scope::Program, shown, total);
    if remains.pass.methods().any(|method| method.is_shared()) {
        remains.events.sockets.fill(remains.pass.plan, &mut region, Ok(&remains.events.whole_run));
    }
    region
}
