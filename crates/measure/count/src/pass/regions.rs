//! Builds the marked regions from the records that each thread kept of them.

use std::collections::{BTreeMap, HashMap};

use eaves_overlap::{ACTIVE_SECONDS, Presence};
use eaves_result::Figure;
use eaves_result::stat::Scope;
use eaves_shared_counts::{CallLog, RegionHead, Slots};
use eaves_sys::os;
use indexmap::IndexMap;

use super::figures::FigureBuilder;
use super::limits::Limits;
use super::overhead;
use super::raw_counts::RawCounts;
use super::run_data::RunData;
use super::threads::Threads;
use crate::cause;
use crate::escape::escaped_text;
use crate::measurement::{Region, RegionKey};
use crate::metrics::totals;
use crate::plan::Plan;
use crate::warning::{RegionNames, Warning};

/// Work by threads outside a region gives a warning if it exceeds both the region's own work
/// divided by this number, and a minimum amount.
const MISSED_WORK_DIVISOR: u64 = 10;
const MISSED_OPERATIONS: u64 = 10_000;
/// The kernel brings other threads' CPU time up to date only at its ticks.
const MISSED_NANOSECONDS: u64 = 10_000_000;

/// The factor by which the sockets' counters may run longer than a region without a warning.
const MAX_SOCKET_TIME_FACTOR: f64 = 1.1;

/// A region's records, by the number of their thread.
type RecordsByThread<'a> = BTreeMap<usize, Vec<eaves_shared_counts::Region<'a>>>;

/// Returns the regions in order of first use, or `None` if the shared counts are damaged.
pub fn read(
    run: &RunData<'_>,
    builder: &FigureBuilder<'_>,
    threads: &Threads,
    warnings: &mut Vec<Warning>,
) -> Option<Vec<Region>> {
    let histories = threads.histories.iter().enumerate();
    let numbers: HashMap<u64, usize> = histories
        .flat_map(|(number, history)| history.records.iter().map(move |&record| (record, number)))
        .collect();
    let mut gathered: IndexMap<RegionKey, RecordsByThread<'_>> = IndexMap::new();
    let records: Vec<_> = run.shared_counts.regions().collect::<Option<_>>()?;
    for (record, name) in records.into_iter().rev() {
        let missing = vec![(record.head.unread.get(), &cause::UNREAD)];
        let raw = record.totals().map(|totals| RawCounts { missing, ..RawCounts::of(&totals) });
        if !Limits::since(run.started).allow_region(record.head)
            || raw.is_some_and(|it| !run.is_plausible(&it))
        {
            return None;
        }
        let scope =
            if record.head.process_wide.get() == 0 { Scope::Thread } else { Scope::Process };
        match numbers.get(&record.head.thread.get()) {
            Some(&number) => gathered
                .entry(RegionKey { name: name.collect(), scope })
                .or_default()
                .entry(number)
                .or_default()
                .push(record),
            // A process that outlives the program has started a thread since they were read.
            None if threads.running_processes != 0 => {}
            None => return None,
        }
    }

    let mut sizes: HashMap<u32, usize> = HashMap::new();
    threads.histories.iter().for_each(|history| *sizes.entry(history.pid).or_default() += 1);
    let names = |applies: &dyn Fn(&RecordsByThread<'_>) -> bool| {
        RegionNames(
            gathered
                .iter()
                .filter(|(_, parts)| applies(parts))
                .map(|(key, _)| escaped_text(key.name.iter().copied()))
                .collect(),
        )
    };
    let any = |parts: &RecordsByThread<'_>, word: fn(&RegionHead) -> u64| {
        parts.values().flatten().any(|record| word(record.head) != 0)
    };
    let encloses_later_calls =
        |parts: &RecordsByThread<'_>| any(parts, |head| head.inner_calls.get());
    warnings.extend(
        names(&|parts| any(parts, |head| head.depth.get()) && !encloses_later_calls(parts))
            .warn(Warning::NeverStopped),
    );
    warnings.extend(names(&encloses_later_calls).warn(Warning::StopMissed));
    warnings.extend(
        names(&|parts| any(parts, |head| head.stray_stops.get())).warn(Warning::StopWithoutStart),
    );
    warnings.extend(
        names(&|parts| misses_work(run, threads, &sizes, parts)).warn(Warning::MissesOtherThreads),
    );
    warnings.extend(
        match (
            run.pass.plan.request.markers,
            run.shared_counts.header().marked_processes.get() != 0,
        ) {
            (true, false) => Some(Warning::NoMarkerLibrary),
            (true, true) => gathered.is_empty().then_some(Warning::NoRegions),
            (false, marked) => marked.then_some(Warning::MarkersAreOff),
        },
    );

    let read = |(key, parts): (&RegionKey, _)| {
        let mut region = region(
            run,
            builder,
            threads,
            escaped_text(key.name.iter().copied()),
            key.scope,
            parts,
        )?;
        if run.pass.reads_sockets() {
            let window = match run.events.regions.get(key) {
                // A single thread's open call is left out entirely, as it is from the thread's own
                // counts.
                Some(region_window) if region_window.is_open() && parts.len() > 1 => {
                    Err(&cause::LEFT_OPEN)
                }
                region_window => {
                    region_window.map(|region_window| &region_window.window).ok_or(&cause::UNREAD)
                }
            };
            run.events.sockets.fill(run.pass.plan, &mut region, window);
        }
        Some(region)
    };
    let regions: Vec<_> = gathered.iter().filter_map(read).collect();
    let outlasted = regions.iter().filter(|region| {
        let sockets = region.domains.first().and_then(|it| it.figures[Plan::SECONDS].value());
        let threads = region.total[run.pass.plan.rate_time()].value();
        sockets
            .zip(threads)
            .is_some_and(|(sockets, threads)| sockets > MAX_SOCKET_TIME_FACTOR * threads)
    });
    warnings.extend(
        RegionNames(outlasted.map(|region| region.name.clone()).collect())
            .warn(Warning::ShortCalls),
    );
    Some(regions)
}

/// Returns `None` if no call was completed.
fn region(
    run: &RunData<'_>,
    builder: &FigureBuilder<'_>,
    threads: &Threads,
    name: String,
    scope: Scope,
    parts: &RecordsByThread<'_>,
) -> Option<Region> {
    let (mut shown, mut presences, mut raws) = (Vec::new(), Vec::new(), Vec::new());
    for (&number, records) in parts {
        let mut raw = RawCounts::new(0);
        for record in records {
            // Only a thread that is still running can keep its totals from being read.
            let Some(totals) = record.totals() else { continue };
            let unread = record.head.unread.get();
            raw.add(&RawCounts::of(&totals));
            if unread != 0 {
                // If the thread could not be counted at all, that cause is the better explanation.
                let cause = threads.histories[number]
                    .raw
                    .why_missing(unread)
                    .filter(|&cause| *cause != cause::NO_FINAL_READING);
                raw.missing.push((unread, cause.unwrap_or(&cause::UNREAD)));
            }
        }
        if scope == Scope::Thread && run.pass.slots.usage {
            // The markers read CPU time outside their clock readings, so short calls would include
            // the markers' system calls.
            let elapsed = raw.counts[Slots::TICKS] as f64 * run.seconds_per_tick;
            let cpu = &mut raw.counts[run.pass.slots.usage_range()][os::CPU_NANOSECONDS];
            *cpu = (*cpu).min((elapsed * 1e9) as u64);
        }
        if raw.calls != 0 {
            shown.push(threads.histories[number].with_figures(number, builder.figures(&raw)));
            presences.push(presence(run, records, raw.counts[Slots::TICKS]));
            raws.push(raw);
        }
    }
    let calls = shown
        .iter()
        .map(|thread| thread.figures[Plan::CALLS])
        .reduce(|a, b| a.combine(b, f64::max))?;
    let mut total = totals(run.pass.plan, shown.iter().map(|thread| &thread.figures));
    let mut incomplete = run.no_room();
    if scope == Scope::Process {
        let seconds = total[Plan::SECONDS];
        run.pass.plan.set_shared_calls(&mut total, calls, seconds);
        let missed_some = parts.values().flatten().any(|record| record.head.others_work.get() != 0);
        let sees_all = parts.keys().all(|&number| threads.histories[number].has_all_siblings);
        incomplete = incomplete.or((missed_some || !sees_all).then_some(&cause::UNKNOWN_THREADS));
    }
    let presence = Presence::of_any(presences);
    if let Some(column) = run.pass.plan.position(ACTIVE_SECONDS)
        && total[column].value().is_some()
    {
        let unknown = Figure::Unavailable(&cause::UNKNOWN_OVERLAP);
        total[column] = presence.as_ref().map_or(unknown, |it| builder.kernel_figure(it.time));
    }
    if let Some(cause) = incomplete {
        total[Plan::SECONDS + 1..]
            .iter_mut()
            .filter(|figure| figure.value().is_some())
            .for_each(|figure| *figure = Figure::Unavailable(cause));
    }
    let mut region = Region { name, scope, threads: shown, domains: Vec::new(), total, presence };
    overhead::take_out(run.pass, run.seconds_per_tick, raws.iter(), &mut region);
    Some(region)
}

/// Whether threads that never entered the region worked during it. `sizes` has the number of
/// threads in each process.
fn misses_work(
    run: &RunData<'_>,
    threads: &Threads,
    sizes: &HashMap<u32, usize>,
    parts: &RecordsByThread<'_>,
) -> bool {
    let least = if run.pass.is_instrumented() { MISSED_OPERATIONS } else { MISSED_NANOSECONDS };
    parts.iter().any(|(&number, records)| {
        let history = &threads.histories[number];
        let outsiders = || {
            !history.has_all_siblings
                || parts
                    .keys()
                    .filter(|&&other| threads.histories[other].pid == history.pid)
                    .count()
                    < sizes[&history.pid]
        };
        records.iter().filter(|record| record.head.process_wide.get() == 0).any(|record| {
            record.head.others_work.get()
                > least.max(record.head.own_work.get() / MISSED_WORK_DIVISOR)
        }) && outsiders()
    })
}

/// When one thread was in a region, and for how many seconds.
fn presence(
    run: &RunData<'_>,
    records: &[eaves_shared_counts::Region<'_>],
    ticks: u64,
) -> Presence {
    let logs = || records.iter().map(|record| &record.head.log);
    Presence::new(
        ticks as f64 * run.seconds_per_tick,
        logs().flat_map(|log| log.calls(&run.shared_counts)),
        logs().map(CallLog::shift).max().unwrap_or(0),
    )
}
