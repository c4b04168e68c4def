//! Lets a companion see which regions a running program's threads are in.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use eaves_launch::SharedMemory;
use eaves_result::stat::Scope;
use eaves_shared_counts::{Region, SharedCounts, Slots, Thread};
use eaves_sys::clock;
use indexmap::IndexSet;

use crate::escape::escaped_text;

pub struct RegionWatch {
    memory: Arc<SharedMemory>,
    slots: Slots,
    fast_clock: bool,
    epoch: [u64; 2],
    index: Mutex<Index>,
}

/// A region of any thread.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RegionName {
    pub name: String,
    pub scope: Scope,
}

/// One thread's part of a region. Parts and regions are numbered in the order of their first use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Part {
    pub number: usize,
    pub region: usize,
    pub pid: u32,
    pub tid: u32,
}

/// What a part has counted so far. Times are on the clock of the samples.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PartState {
    pub part: Part,
    /// The completed calls.
    pub calls: u64,
    pub completed_seconds: f64,
    /// For how long the current call has been open, if there is one.
    pub open_seconds: Option<f64>,
}

/// The calls of a part that were open at a multiple of `period`. With few calls, those are all.
#[derive(Debug, Clone, Default)]
pub struct LoggedCalls {
    pub calls: Vec<Range<f64>>,
    pub period: f64,
}

#[derive(Default)]
struct Index {
    names: IndexSet<RegionName>,
    /// Each part, with the offset of its record.
    parts: Vec<(Part, u64)>,
    by_thread: HashMap<u32, Vec<usize>>,
}

impl RegionWatch {
    pub(crate) fn new(
        memory: Arc<SharedMemory>,
        slots: Slots,
        fast_clock: bool,
        epoch: [u64; 2],
    ) -> Self {
        Self { memory, slots, fast_clock, epoch, index: Mutex::default() }
    }

    /// Adds the records that are new. The program lists the newest first.
    fn refresh(&self) -> Option<(SharedCounts<'_>, MutexGuard<'_, Index>)> {
        let (counts, mut index) =
            (SharedCounts::over(self.memory.words(), self.slots)?, self.index.lock().ok()?);
        let known = index.parts.last().map(|&(_, offset)| offset);
        let records = counts.regions().map_while(|it| it);
        let new: Vec<_> =
            records.take_while(|(it, _)| Some(counts.offset_of(it.head)) != known).collect();
        for (record, name) in new.into_iter().rev() {
            let thread = counts.get::<Thread>(record.head.thread.get())?;
            let scope =
                if record.head.process_wide.get() == 0 { Scope::Thread } else { Scope::Process };
            let (region, _) =
                index.names.insert_full(RegionName { name: escaped_text(name), scope });
            let (pid, tid, number) =
                (thread.pid.get() as u32, thread.tid.get() as u32, index.parts.len());
            index.parts.push((Part { number, region, pid, tid }, counts.offset_of(record.head)));
            index.by_thread.entry(tid).or_default().push(number);
        }
        Some((counts, index))
    }

    pub fn names(&self) -> Vec<RegionName> {
        self.refresh().map(|(_, index)| index.names.iter().cloned().collect()).unwrap_or_default()
    }

    /// The parts that a thread is in, each with the number of its completed calls.
    pub fn open_parts(&self, tid: u32) -> Vec<(Part, u64)> {
        let Some((counts, index)) = self.refresh() else { return Vec::new() };
        let own =
            index.by_thread.get(&tid).into_iter().flatten().map(|&number| index.parts[number]);
        let records = own.filter_map(|(part, offset)| Some((part, counts.region_at(offset)?)));
        records
            .filter(|(_, it)| it.head.depth.get() != 0)
            .map(|(part, it)| (part, it.calls()))
            .collect()
    }

    /// The state of every part, in the order of their numbers.
    pub fn states(&self) -> Vec<PartState> {
        let seconds_per_tick = clock::seconds_per_tick(self.fast_clock, self.epoch);
        self.for_each_part(|part, record, _| {
            let totals = record.totals();
            let start = (record.head.depth.get() != 0).then(|| record.start()[Slots::TICKS].get());
            let now = clock::ticks(self.fast_clock);
            PartState {
                part,
                calls: totals.as_ref().map_or(0, |it| it.calls),
                completed_seconds: totals.map_or(0, |it| it.counts[Slots::TICKS]) as f64
                    * seconds_per_tick,
                open_seconds: start
                    .map(|start| now.saturating_sub(start) as f64 * seconds_per_tick),
            }
        })
    }

    /// The log of every part, in the order of their numbers.
    pub fn logged_calls(&self) -> Vec<LoggedCalls> {
        let (time, seconds_per_tick) =
            (self.times(), clock::seconds_per_tick(self.fast_clock, self.epoch));
        self.for_each_part(|_, record, counts| {
            let mut calls: Vec<_> = record.head.log.calls(counts).collect();
            calls.sort_unstable_by_key(|call| call.start);
            calls.dedup();
            LoggedCalls {
                calls: calls.into_iter().map(|call| time(call.start)..time(call.end)).collect(),
                period: (1u64 << record.head.log.shift()) as f64 * seconds_per_tick,
            }
        })
    }

    /// When each thread that has a record began and ended, by its id.
    pub fn thread_lives(&self) -> HashMap<u32, Range<f64>> {
        let Some(counts) = SharedCounts::over(self.memory.words(), self.slots) else {
            return HashMap::new();
        };
        let (time, mut lives) = (self.times(), HashMap::<u32, Range<f64>>::new());
        for process in counts.processes().map_while(|it| it) {
            for thread in counts.threads(process).map_while(|it| it) {
                let end = [&thread.end_ticks, &process.end_ticks]
                    .into_iter()
                    .map(|it| it.get())
                    .find(|&it| it != 0);
                let (start, end) = (time(thread.begin_ticks.get()), end.map_or(f64::MAX, &time));
                // A main thread has a record for each `exec`, of which only the last has an end.
                let life = lives.entry(thread.tid.get() as u32).or_insert(start..end);
                *life = life.start.min(start)..life.end.min(end);
            }
        }
        lives
    }

    /// Returns the conversion from the markers' ticks.
    fn times(&self) -> impl Fn(u64) -> f64 + use<> {
        let (seconds_per_tick, [ticks, nanoseconds]) =
            (clock::seconds_per_tick(self.fast_clock, self.epoch), self.epoch);
        move |at| nanoseconds as f64 * 1e-9 + at.saturating_sub(ticks) as f64 * seconds_per_tick
    }

    fn for_each_part<'a, T>(
        &'a self,
        read: impl Fn(Part, Region<'a>, &SharedCounts<'a>) -> T,
    ) -> Vec<T> {
        let Some((counts, index)) = self.refresh() else { return Vec::new() };
        let read = |&(part, offset)| Some(read(part, counts.region_at(offset)?, &counts));
        index.parts.iter().map_while(read).collect()
    }
}
