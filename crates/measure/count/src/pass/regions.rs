//! The marked regions, gathered from their records.

use std::collections::{BTreeMap, HashMap};

use eaves_overlap::{ACTIVE_SECONDS, Presence};
use eaves_shared_counts::{CallLog, RegionHead, Slots};
use eaves_sys::os;
use indexmap::IndexMap;

use super::figures::{Maker, Tally};
use super::possible::Possible;
use super::threads::Threads;
use super::{Remains, text};
use crate::cause;
use crate::measurement::{Region, Scope, totals};
use crate::plan::Plan;
use crate::warning::{Names, Warning};
use eaves_result::Figure;

/// Other threads' work is worth a warning from this share of the region's own, and this amount.
const MISSED_SHARE: u64 = 10;
const MISSED_OPERATIONS: u64 = 10_000;
/// The kernel brings other threads' CPU time up to date only at its ticks.
const MISSED_NANOSECONDS: u64 = 10_000_000;

/// How much longer than a region the counters of sockets may run without a warning.
const OUTLASTING: f64 = 1.1;

/// A region's records, by the number of their thread.
type Parts<'a> = BTreeMap<usize, Vec<eaves_shared_counts::Region<'a>>>;

/// In the order of their first use. `None` if the shared counts is damaged.
pub fn read(
    remains: &Remains<'_>,
    maker: &Maker<'_>,
    threads: &Threads,
    warnings: &mut Vec<Warning>,
) -> Option<Vec<Region>> {
    let lives = threads.lives.iter().enumerate();
    let numbers: HashMap<u64, usize> = lives
        .flat_map(|(number, life)| life.records.iter().map(move |&record| (record, number)))
        .collect();
    let mut gathered: IndexMap<(Vec<u8>, Scope), Parts<'_>> = IndexMap::new();
    let records: Vec<_> = remains.shared_counts.regions().collect::<Option<_>>()?;
    for (record, name) in records.into_iter().rev() {
        let gaps = vec![(record.head.unread.get(), &cause::UNREAD)];
        let tally = record.totals().map(|totals| Tally { gaps, ..Tally::of(&totals) });
        if !Possible::since(remains.started).region(record.head)
            || tally.is_some_and(|it| !remains.is_possible(&it))
        {
            return None;
        }
        let scope =
            if record.head.process_wide.get() == 0 { Scope::Thread } else { Scope::Process };
        match numbers.get(&record.head.thread.get()) {
            Some(&number) => gathered
                .entry((name.collect(), scope))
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
    threads.lives.iter().for_each(|life| *sizes.entry(life.pid).or_default() += 1);
    let names = |applies: &dyn Fn(&Parts<'_>) -> bool| {
        Names(
            gathered
                .iter()
                .filter(|(_, parts)| applies(parts))
                .map(|((name, _), _)| text(name.iter().copied()))
                .collect(),
        )
    };
    let any = |parts: &Parts<'_>, word: fn(&RegionHead) -> u64| {
        parts.values().flatten().any(|record| word(record.head) != 0)
    };
    let swallowed = |parts: &Parts<'_>| any(parts, |head| head.inner_calls.get());
    warnings.extend(
        names(&|parts| any(parts, |head| head.depth.get()) && !swallowed(parts))
            .warn(Warning::NeverStopped),
    );
    warnings.extend(names(&swallowed).warn(Warning::StopMissed));
    warnings.extend(
        names(&|parts| any(parts, |head| head.stray_stops.get())).warn(Warning::StopWithoutStart),
    );
    warnings.extend(
        names(&|parts| misses_work(remains, threads, &sizes, parts))
            .warn(Warning::MissesOtherThreads),
    );
    warnings.extend(
        match (
            remains.pass.plan.request.markers,
            remains.shared_counts.header().marked_processes.get() != 0,
        ) {
            (true, false) => Some(Warning::NoMarkerLibrary),
            (true, true) => gathered.is_empty().then_some(Warning::NoRegions),
            (false, marked) => marked.then_some(Warning::MarkersAreOff),
        },
    );

    let read = |(key, parts): (&(Vec<u8>, Scope), _)| {
        let mut region =
            region(remains, maker, threads, text(key.0.iter().copied()), key.1, parts)?;
        if remains.pass.methods().any(|method| method.is_shared()) {
            let window = match remains.events.regions.get(key) {
                // One thread's open call is left out whole, as it is from its own counts.
                Some(occupied) if occupied.is_open() && parts.len() > 1 => Err(&cause::LEFT_OPEN),
                occupied => occupied.map(|occupied| &occupied.window).ok_or(&cause::UNREAD),
            };
            remains.events.sockets.fill(remains.pass.plan, &mut region, window);
        }
        Some(region)
    };
    let regions: Vec<_> = gathered.iter().filter_map(read).collect();
    let outlasted = regions.iter().filter(|region| {
        let sockets = region.domains.first().and_then(|it| it.figures[Plan::SECONDS].value());
        let threads = region.total[remains.pass.plan.rate_time()].value();
        sockets.zip(threads).is_some_and(|(sockets, threads)| sockets > OUTLASTING * threads)
    });
    warnings.extend(
        Names(outlasted.map(|region| region.name.clone()).collect()).warn(Warning::ShortCalls),
    );
    Some(regions)
}

/// `None` if no call was completed.
fn region(
    remains: &Remains<'_>,
    maker: &Maker<'_>,
    threads: &Threads,
    name: String,
    scope: Scope,
    parts: &Parts<'_>,
) -> Option<Region> {
    let (mut shown, mut presences) = (Vec::new(), Vec::new());
    for (&number, records) in parts {
        let mut tally = Tally::new(0);
        for record in records {
            // Only a thread that is still running can keep its totals from being read.
            let Some(totals) = record.totals() else { continue };
            let unread = record.head.unread.get();
            tally.add(&Tally::of(&totals));
            if unread != 0 {
                // Whatever kept the thread from being counted at all is the better explanation.
                let cause = threads.lives[number]
                    .tally
                    .gap_in(unread)
                    .filter(|&cause| *cause != cause::ENDED_UNSEEN);
                tally.gaps.push((unread, cause.unwrap_or(&cause::UNREAD)));
            }
        }
        if scope == Scope::Thread && remains.pass.slots.usage {
            // CPU time is read outside the clock, so short calls would count the markers' system calls.
            let elapsed = tally.counts[Slots::TICKS] as f64 * remains.seconds_per_tick;
            let cpu = &mut tally.counts[remains.pass.slots.usage_range()][os::CPU_NANOSECONDS];
            *cpu = (*cpu).min((elapsed * 1e9) as u64);
        }
        if tally.calls != 0 {
            shown.push(threads.lives[number].with_figures(number, maker.figures(&tally)));
            presences.push(presence(remains, records, tally.counts[Slots::TICKS]));
        }
    }
    let calls = shown
        .iter()
        .map(|thread| thread.figures[Plan::CALLS])
        .reduce(|a, b| a.combine(b, f64::max))?;
    let mut total = totals(remains.pass.plan, shown.iter().map(|thread| &thread.figures));
    let mut incomplete = remains.no_room();
    if scope == Scope::Process {
        let seconds = total[Plan::SECONDS];
        remains.pass.plan.share_calls(&mut total, calls, seconds);
        let missed_some = parts.values().flatten().any(|record| record.head.others_work.get() != 0);
        let sees_all = parts.keys().all(|&number| threads.lives[number].among_all);
        incomplete = incomplete.or((missed_some || !sees_all).then_some(&cause::UNKNOWN_THREADS));
    }
    let presence = Presence::of_any(presences);
    if let Some(column) = remains.pass.plan.position(ACTIVE_SECONDS)
        && total[column].value().is_some()
    {
        let unknown = Figure::Unavailable(&cause::UNKNOWN_OVERLAP);
        total[column] = presence.as_ref().map_or(unknown, |it| maker.kernel_figure(it.time));
    }
    if let Some(cause) = incomplete {
        total[Plan::SECONDS + 1..]
            .iter_mut()
            .filter(|figure| figure.value().is_some())
            .for_each(|figure| *figure = Figure::Unavailable(cause));
    }
    Some(Region { name, scope, threads: shown, domains: Vec::new(), total, presence })
}

/// Whether threads that never entered the region worked during it. `sizes` has the number of
/// threads in each process.
fn misses_work(
    remains: &Remains<'_>,
    threads: &Threads,
    sizes: &HashMap<u32, usize>,
    parts: &Parts<'_>,
) -> bool {
    let least = if remains.pass.is_instrumented() { MISSED_OPERATIONS } else { MISSED_NANOSECONDS };
    parts.iter().any(|(&number, records)| {
        let life = &threads.lives[number];
        let outsiders = || {
            !life.among_all
                || parts.keys().filter(|&&other| threads.lives[other].pid == life.pid).count()
                    < sizes[&life.pid]
        };
        records.iter().filter(|record| record.head.process_wide.get() == 0).any(|record| {
            record.head.others_work.get() > least.max(record.head.own_work.get() / MISSED_SHARE)
        }) && outsiders()
    })
}

/// When one thread was in a region, and for how many seconds.
fn presence(
    remains: &Remains<'_>,
    records: &[eaves_shared_counts::Region<'_>],
    ticks: u64,
) -> Presence {
    let logs = || records.iter().map(|record| &record.head.log);
    Presence::new(
        ticks as f64 * remains.seconds_per_tick,
        logs().flat_map(|log| log.calls(&remains.shared_counts)),
        logs().map(CallLog::shift).max().unwrap_or(0),
    )
}
