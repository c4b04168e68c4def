//! Reads the counts of a program while it runs, for the intervals of a timeline.

use std::collections::BTreeMap;
use std::time::Instant;

use eaves_launch::threads_below;
use eaves_result::stat::Scope;
use eaves_result::{Figure, Origin};
use eaves_shared_counts::{Process, SharedCounts, Slots};
use eaves_sys::clock;
use eaves_sys::os::Task;

use super::figures::FigureBuilder;
use super::limits::{self, Limits};
use super::overhead;
use super::raw_counts::RawCounts;
use crate::cause;
use crate::measurement::{Region, Thread};
use crate::metrics::{totals, with_metrics};
use crate::plan::PassPlan;
use crate::pmu::{Broker, SocketReading};

/// Reads a running program's counts since the previous reading.
pub struct LiveReader<'a> {
    pub pass: &'a PassPlan<'a>,
    pub shared_counts: SharedCounts<'a>,
    pub broker: Option<&'a Broker>,
    /// The pid of the program's first process.
    pub root: u32,
    pub started: Instant,
    pub has_fast_clock: bool,
    /// The ticks and the nanoseconds at the start.
    pub epoch: [u64; 2],
    pub totals_only: bool,
    pub previous: PreviousReading,
}

/// What was read at the end of the last interval.
#[derive(Clone)]
pub struct PreviousReading {
    time: Instant,
    sockets: Option<SocketReading>,
    /// The keys are the pid and the tid.
    threads: BTreeMap<(u32, u32), PreviousThread>,
}

#[derive(Clone)]
struct PreviousThread {
    /// The thread's number in the timeline.
    number: usize,
    raw: RawCounts,
}

impl PreviousReading {
    pub fn at_start(broker: Option<&Broker>) -> Self {
        let sockets = broker.map(|broker| broker.sockets.now());
        Self { time: Instant::now(), sockets, threads: BTreeMap::new() }
    }
}

/// A thread's counts since it started.
struct ThreadSoFar {
    raw: RawCounts,
    is_alive: bool,
}

impl<'a> LiveReader<'a> {
    /// Returns `None` if the shared counts are damaged.
    fn records(&self) -> Option<Vec<(&'a Process, &'a eaves_shared_counts::Thread)>> {
        let mut records = Vec::new();
        for process in self.shared_counts.processes() {
            let process = process.filter(|it| limits::is_plausible_process(it))?;
            for thread in self.shared_counts.threads(process) {
                records
                    .push((process, thread.filter(|it| limits::is_plausible_thread(it, process))?));
            }
        }
        Some(records)
    }

    fn threads(&self) -> BTreeMap<(u32, u32), ThreadSoFar> {
        let slots = self.pass.slots;
        let new = || ThreadSoFar { raw: RawCounts::new(1), is_alive: true };
        let mut threads = BTreeMap::from([((self.root, self.root), new())]);
        let records = self.records();
        let mut is_damaged = records.is_none();
        for (process, record) in records.unwrap_or_default() {
            let seen = threads
                .entry((record.pid.get() as u32, record.tid.get() as u32))
                .or_insert_with(new);
            let sums = seen.raw.counts[slots.exact_range()].iter_mut();
            sums.zip(&record.counters)
                .for_each(|(sum, counter)| *sum = sum.wrapping_add(counter.get()));
            let (last, read) = record.last_sample();
            let kernel_slots = slots.usage_range().chain(slots.migrations_range());
            kernel_slots
                .filter(|slot| read >> slot & 1 != 0)
                .for_each(|slot| seen.raw.counts[slot] = last[slot]);
            seen.is_alive &= record.end_ticks.get() == 0 && process.end_ticks.get() == 0;
            is_damaged |= !Limits::since(self.started).allow_counts(&seen.raw, slots, 0.0);
        }
        if is_damaged {
            // The kernel and the broker know only some of the threads, so no total would be
            // complete.
            let mut seen = new();
            seen.raw.fill(Slots::TICKS + 1..slots.count(), Err(&cause::SHARED_COUNTS_DAMAGED));
            return BTreeMap::from([((self.root, self.root), seen)]);
        }
        // The threads of a statically linked child leave no record, but the kernel lists them while
        // they run.
        let mut unrecorded = if self.totals_only { Vec::new() } else { threads_below([self.root]) };
        unrecorded.retain(|task| !threads.contains_key(&(task.pid, task.tid)) && !task.has_ended());
        threads.extend(unrecorded.iter().map(|task| ((task.pid, task.tid), new())));
        for (&(pid, tid), seen) in threads.iter_mut().filter(|(_, seen)| seen.is_alive) {
            let task = Task { pid, tid };
            seen.is_alive = tid == self.root || !task.has_ended();
            // If a thread ends without reporting, what it did since its last reading is lost.
            if let Some(usage) = slots.usage.then(|| task.usage()).flatten() {
                seen.raw.fill(slots.usage_range(), Ok(&usage));
            }
            if slots.migrations && seen.is_alive {
                let migrations = task.migrations();
                let migrations = migrations.as_ref().map(std::slice::from_ref);
                seen.raw
                    .fill(slots.migrations_range(), migrations.ok_or(&cause::NO_SCHEDULER_FILE));
            }
            if self.totals_only {
                let kernel_slots = slots.usage_range().start..slots.migrations_range().end;
                seen.raw.fill(kernel_slots, Err(&cause::NO_LIVE_THREADS));
            }
        }
        for counted in self.broker.map(Broker::threads).unwrap_or_default() {
            let mut raw = RawCounts::new(0);
            raw.fill(slots.pmu_range(), counted.counts.as_deref().map_err(|&cause| cause));
            threads.entry((counted.pid, counted.tid)).or_insert_with(new).raw.add(&raw);
            unrecorded.retain(|task| (task.pid, task.tid) != (counted.pid, counted.tid));
        }
        for thread in unrecorded {
            let raw = &mut threads.entry((thread.pid, thread.tid)).or_insert_with(new).raw;
            raw.fill(slots.pmu_range(), Err(&cause::UNSEEN_THREADS));
        }
        threads
    }

    /// The figures since the last call.
    pub fn interval(&mut self) -> Region {
        let (time, seen) = (Instant::now(), self.threads());
        let elapsed = time - std::mem::replace(&mut self.previous.time, time);
        let seconds_per_tick = clock::seconds_per_tick(self.has_fast_clock, self.epoch);
        let builder = FigureBuilder::new(self.pass, self.shared_counts, seconds_per_tick);
        let (mut threads, mut raws) = (Vec::new(), Vec::new());
        for ((pid, tid), ThreadSoFar { mut raw, is_alive }) in seen {
            let next_number = self.previous.threads.len();
            let PreviousThread { number, raw: before } = self
                .previous
                .threads
                .entry((pid, tid))
                .or_insert(PreviousThread { number: next_number, raw: RawCounts::new(1) });
            for (count, before) in raw.counts.iter_mut().zip(&mut before.counts) {
                (*count, *before) = (count.saturating_sub(*before), (*before).max(*count));
            }
            if is_alive || tid == self.root || raw.counts.iter().any(|&count| count != 0) {
                raw.counts[Slots::TICKS] = (elapsed.as_secs_f64() / seconds_per_tick) as u64;
                let cpu = Task { pid, tid }.last_cpu();
                threads.push(Thread {
                    number: *number,
                    pid,
                    tid,
                    cpu,
                    figures: builder.figures(&raw),
                });
                raws.push((*number, raw));
            }
        }
        threads.sort_by_key(|thread| thread.number);
        let mut total = totals(self.pass.plan, threads.iter().map(|thread| &thread.figures));
        let seconds = builder.kernel_figure(elapsed.as_secs_f64());
        self.pass.plan.set_shared_calls(&mut total, Figure::new(1.0, Origin::Exact), seconds);

        let mut region = Region::whole(Scope::Program, threads, total);
        raws.sort_by_key(|&(number, _)| number);
        overhead::take_out(
            self.pass,
            seconds_per_tick,
            raws.iter().map(|(_, raw)| raw),
            &mut region,
        );
        region.threads.retain(|_| !self.totals_only);
        if let Some((broker, before)) = self.broker.zip(self.previous.sockets.as_mut()) {
            let now = broker.sockets.now();
            broker.sockets.fill(self.pass.plan, &mut region, Ok(&now.since(before)));
            *before = now;
        }
        with_metrics(self.pass.plan, region)
    }
}
