//! Builds the region "(program)". Its total covers the whole program or is unavailable. It is never
//! the sum of only those threads that happened to be seen.

use std::time::Duration;

use eaves_result::stat::Scope;
use eaves_result::{Figure, Origin};
use eaves_shared_counts::Slots;
use eaves_sys::os;

use super::figures::FigureBuilder;
use super::overhead;
use super::raw_counts::RawCounts;
use super::run_data::RunData;
use super::threads::Threads;
use crate::cause;
use crate::measurement::Region;
use crate::metrics::totals;
use crate::warning::Warning;

/// How much CPU time may be missing from the threads. A new process runs briefly before it reports,
/// and the kernel's usage also includes tearing the process down.
struct Slack {
    share: f64,
    seconds: f64,
}

const PMU_SLACK: Slack = Slack { share: 0.02, seconds: 0.002 };
const USAGE_SLACK: Slack = Slack { share: 0.1, seconds: 0.01 };

pub fn region(
    run: &RunData<'_>,
    builder: &FigureBuilder<'_>,
    threads: &Threads,
    warnings: &mut Vec<Warning>,
) -> Region {
    let (slots, usage) = (run.pass.slots, run.outcome.usage);
    let histories = threads.histories.iter().enumerate();
    let shown: Vec<_> = histories
        .map(|(number, history)| history.with_figures(number, builder.figures(&history.raw)))
        .collect();
    let mut total = totals(run.pass.plan, shown.iter().map(|thread| &thread.figures));
    let elapsed = builder.kernel_figure(run.outcome.elapsed.as_secs_f64());
    run.pass.plan.set_shared_calls(&mut total, Figure::new(1.0, Origin::Exact), elapsed);

    let cpu_time = usage.user + usage.system;
    let seen = |slot: usize| {
        threads.histories.iter().map(|history| history.raw.counts[slot] as f64 * 1e-9).sum::<f64>()
    };
    // The CPU seconds that the threads' nanoseconds in this slot do not account for, if they exceed
    // the slack.
    let unseen = |cpu_time: Duration, slot: usize, Slack { share, seconds }| {
        let complete =
            threads.histories.iter().all(|history| history.raw.why_missing(1 << slot).is_none());
        Some(cpu_time.as_secs_f64() - seen(slot))
            .filter(|&unseen| complete && unseen > share * cpu_time.as_secs_f64() + seconds)
    };
    let unseen_usage = slots
        .usage
        .then(|| unseen(cpu_time, slots.usage_range().start + os::CPU_NANOSECONDS, USAGE_SLACK))
        .flatten();
    let misses_events = slots.pmu != 0
        && !run.totals_only
        && unseen(
            run.events.expected_cpu_time.unwrap_or(cpu_time),
            slots.pmu_range().start,
            PMU_SLACK,
        )
        .is_some();

    // The kernel's total leaves out processes that nobody waited for. Then the threads' sum is better.
    let threads_have_more = slots.usage
        && seen(slots.usage_range().start + os::CPU_NANOSECONDS)
            > 1.01 * cpu_time.as_secs_f64() + 0.001;
    let mut kernel = RawCounts::new(1);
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
        let is_in = |range| builder.slots_of(column) & Slots::set_of(range) != 0;
        let incomplete = match () {
            () if is_in(slots.usage_range()) && !threads_have_more => {
                *figure = builder.figure(column, &kernel);
                None
            }
            () if is_in(slots.migrations_range()) => unseen_usage.map(|_| &cause::UNSEEN_THREADS),
            () if is_in(slots.pmu_range()) => {
                running.or(misses_events.then_some(&cause::UNSEEN_THREADS))
            }
            () if is_in(slots.exact_range()) => threads.uncounted.or(run.no_room()).or(running),
            () => None,
        };
        *figure = incomplete.map_or(*figure, Figure::Unavailable);
    }

    let mut region = Region::whole(Scope::Program, shown, total);
    let raws = threads.histories.iter().map(|history| &history.raw);
    overhead::take_out(run.pass, run.seconds_per_tick, raws, &mut region);
    if run.totals_only {
        region.threads.clear();
        warnings.extend((!run.pass.plan.request.totals_only).then_some(Warning::TotalsOnly));
    } else {
        warnings.extend(unseen_usage.map(Warning::UnseenCpuTime));
    }
    warnings.extend(
        (threads.running_processes != 0)
            .then_some(Warning::StillRunning(threads.running_processes)),
    );
    if run.pass.reads_sockets() {
        run.events.sockets.fill(run.pass.plan, &mut region, Ok(&run.events.whole_run));
    }
    region
}
