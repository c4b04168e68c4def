//! The timeline of a program that is running.

use std::collections::BTreeMap;
use std::time::Instant;

use eaves_shared_counts::{Process, SharedCounts, Slots};
use eaves_sys::os::Task;

use super::figures::{Maker, Tally};
use super::possible::{self, Possible};
use crate::cause;
use crate::measurement::{Region, Scope, Thread, totals, with_metrics};
use crate::plan::PassPlan;
use crate::pmu::{Broker, Moment};
use eaves_launch::threads_below;
use eaves_result::{Figure, Origin};

pub struct Live<'a> {
    pub pass: &'a PassPlan<'a>,
    pub shared_counts: SharedCounts<'a>,
    pub broker: Option<&'a Broker>,
    pub root: u32,
    pub started: Instant,
    pub totals_only: bool,
    pub previous: Previous,
}

/// What was read at the end of the last interval.
#[derive(Clone)]
pub struct Previous {
    time: Instant,
    sockets: Option<Moment>,
    /// By pid and tid, each with its number.
    threads: BTreeMap<(u32, u32), (usize, Tally)>,
}

impl Previous {
    pub fn at_start(broker: Option<&Broker>) -> Self {
        let sockets = broker.map(|broker| broker.sockets.now());
        Self { time: Instant::now(), sockets, threads: BTreeMap::new() }
    }
}

/// A thread's counts from its birth.
struct Seen {
    tally: Tally,
    is_alive: bool,
}

impl<'a> Live<'a> {
    /// `None` if the shared counts is damaged.
    fn records(&self) -> Option<Vec<(&'a Process, &'a eaves_shared_counts::Thread)>> {
        let mut records = Vec::new();
        for process in self.shared_counts.processes() {
            let process = process.filter(|it| possible::process(it))?;
            for thread in self.shared_counts.threads(process) {
                records.push((process, thread.filter(|it| possible::thread(it, process))?));
            }
        }
        Some(records)
    }

    fn threads(&self) -> BTreeMap<(u32, u32), Seen> {
        let slots = self.pass.slots;
        let new = || Seen { tally: Tally::new(1), is_alive: true };
        let mut threads = BTreeMap::from([((self.root, self.root), new())]);
        let records = self.records();
        let mut is_damaged = records.is_none();
        for (process, record) in records.unwrap_or_default() {
            let seen = threads
                .entry((record.pid.get() as u32, record.tid.get() as u32))
                .or_insert_with(new);
            let sums = seen.tally.counts[slots.exact_range()].iter_mut();
            sums.zip(&record.counters)
                .for_each(|(sum, counter)| *sum = sum.wrapping_add(counter.get()));
            let (last, read) = record.last_sample();
            let kernels = slots.usage_range().chain(slots.migrations_range());
            kernels
                .filter(|slot| read >> slot & 1 != 0)
                .for_each(|slot| seen.tally.counts[slot] = last[slot]);
            seen.is_alive &= record.end_ticks.get() == 0 && process.end_ticks.get() == 0;
            is_damaged |= !Possible::since(self.started).tally(&seen.tally, slots, 0.0);
        }
        if is_damaged {
            // The kernel and the broker know only of some threads, so no total would be whole.
            let mut seen = new();
            seen.tally.fill(Slots::TICKS + 1..slots.count(), Err(&cause::SHARED_COUNTS_DAMAGED));
            return BTreeMap::from([((self.root, self.root), seen)]);
        }
        // The threads of a static child leave no record, but the kernel knows them while they run.
        let mut unrecorded = if self.totals_only { Vec::new() } else { threads_below([self.root]) };
        unrecorded.retain(|task| !threads.contains_key(&(task.pid, task.tid)) && !task.has_ended());
        threads.extend(unrecorded.iter().map(|task| ((task.pid, task.tid), new())));
        for (&(pid, tid), seen) in threads.iter_mut().filter(|(_, seen)| seen.is_alive) {
            let task = Task { pid, tid };
            seen.is_alive = tid == self.root || !task.has_ended();
            // What a thread did between its last reading and an unseen end is lost.
            if let Some(usage) = slots.usage.then(|| task.usage()).flatten() {
                seen.tally.fill(slots.usage_range(), Ok(&usage));
            }
            if slots.migrations && seen.is_alive {
                let migrations = task.migrations();
                let migrations = migrations.as_ref().map(std::slice::from_ref);
                seen.tally
                    .fill(slots.migrations_range(), migrations.ok_or(&cause::NO_SCHEDULER_FILE));
            }
            if self.totals_only {
                let kernels = slots.usage_range().start..slots.migrations_range().end;
                seen.tally.fill(kernels, Err(&cause::NO_LIVE_THREADS));
            }
        }
        for counted in self.broker.map(Broker::threads).unwrap_or_default() {
            let mut tally = Tally::new(0);
            tally.fill(slots.pmu_range(), counted.counts.as_deref().map_err(|&cause| cause));
            threads.entry((counted.pid, counted.tid)).or_insert_with(new).tally.add(&tally);
            unrecorded.retain(|task| (task.pid, task.tid) != (counted.pid, counted.tid));
        }
        for thread in unrecorded {
            let tally = &mut threads.entry((thread.pid, thread.tid)).or_insert_with(new).tally;
            tally.fill(slots.pmu_range(), Err(&cause::UNSEEN_THREADS));
        }
        threads
    }

    /// The figures since the last call.
    pub fn interval(&mut self) -> Region {
        let (time, seen) = (Instant::now(), self.threads());
        let elapsed = time - std::mem::replace(&mut self.previous.time, time);
        let maker = Maker::new(self.pass, self.shared_counts, 1e-9);
        let mut threads = Vec::new();
        for ((pid, tid), Seen { mut tally, is_alive }) in seen {
            let next_number = self.previous.threads.len();
            let (number, before) =
                self.previous.threads.entry((pid, tid)).or_insert((next_number, Tally::new(1)));
            for (count, before) in tally.counts.iter_mut().zip(&mut before.counts) {
                (*count, *before) = (count.saturating_sub(*before), (*before).max(*count));
            }
            if is_alive || tid == self.root || tally.counts.iter().any(|&count| count != 0) {
                tally.counts[Slots::TICKS] = elapsed.as_nanos() as u64;
                let cpu = Task { pid, tid }.last_cpu();
                threads.push(Thread {
                    number: *number,
                    pid,
                    tid,
                    cpu,
                    figures: maker.figures(&tally),
                });
            }
        }
        threads.sort_by_key(|thread| thread.number);
        let mut total = totals(self.pass.plan, threads.iter().map(|thread| &thread.figures));
        let seconds = maker.kernel_figure(elapsed.as_secs_f64());
        self.pass.plan.share_calls(&mut total, Figure::new(1.0, Origin::Exact), seconds);
        threads.retain(|_| !self.totals_only);

        let mut region = Region::whole(Scope::Program, threads, total);
        if let Some((broker, before)) = self.broker.zip(self.previous.sockets.as_mut()) {
            let now = broker.sockets.now();
            broker.sockets.fill(self.pass.plan, &mut region, Ok(&now.since(before)));
            *before = now;
        }
        with_metrics(self.pass.plan, region)
    }
}
