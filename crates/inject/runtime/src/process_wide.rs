//! Regions that count every thread of the process. Whichever thread calls the marker reads all the
//! others, and keeps a record for each.

use core::cell::Cell;

use eaves_shared_counts::broker::BrokerRequest;
use eaves_shared_counts::{Incident, MAX_NAME_BYTES, Region, Slots, Thread};
use eaves_sys::sys;

use crate::context::Context;
use crate::lock::Lock;
use crate::name::Name;
use crate::sampler::note_unread;
use crate::table::Table;
use crate::{arena, sampler, shared_units};

/// The process may use this much CPU time, plus a tenth, beyond that of its recorded threads before
/// a call counts as incomplete.
const UNEXPLAINED_NANOSECONDS: u64 = 10_000_000;

pub struct ProcessWide {
    /// The lock also guards the cells of every `SharedRegion` and `ThreadPart`.
    regions: Lock<Table<&'static SharedRegion>>,
}

struct SharedRegion {
    name: &'static [u8],
    /// The number of starts, by any thread, that have not been stopped. The region counts while it
    /// is not 0.
    depth: Cell<u64>,
    calls: Cell<u64>,
    cpu_at_start: Cell<Option<ProcessCpuTime>>,
    newest_thread: Cell<Option<&'static Thread>>,
    parts: Cell<Option<&'static ThreadPart>>,
}

/// One thread's share of a process-wide region.
struct ThreadPart {
    thread: &'static Thread,
    region: Region<'static>,
    /// Whether the thread has ended and its last counts are in the region.
    done: Cell<bool>,
    next: Option<&'static ThreadPart>,
}

#[derive(Clone, Copy)]
struct ProcessCpuTime {
    /// The slot of a sample that holds one thread's CPU time, for comparison.
    slot: usize,
    nanoseconds: u64,
}

impl ProcessWide {
    pub const fn new() -> Self {
        Self { regions: Lock::new(Table::new()) }
    }

    /// Runs `action` while no process-wide marker is running.
    pub fn while_locked(&self, action: impl FnOnce()) {
        self.regions.with(|_| action());
    }

    pub fn start(&self, context: &Context, name: Name<'_>) {
        self.regions.with(|regions| {
            let shared = find_or_create(regions, context, name)?;
            if shared.depth.replace(shared.depth.get() + 1) == 0 {
                shared_units::notify(context.shared_counts, BrokerRequest::Enter, true, name);
                shared.begin(context);
            }
            Some(())
        });
    }

    pub fn stop(&self, context: &Context, caller: &Thread, name: Name<'_>) {
        self.regions.with(|regions| {
            let shared = find_or_create(regions, context, name)?;
            match shared.depth.replace(shared.depth.get().saturating_sub(1)) {
                0 => {
                    shared.add_new_threads(context, false);
                    shared
                        .parts()
                        .find(|part| core::ptr::eq(part.thread, caller))?
                        .region
                        .head
                        .stray_stops
                        .add(1);
                }
                1 => {
                    shared.end(context);
                    shared_units::notify(context.shared_counts, BrokerRequest::Leave, true, name);
                }
                _ => shared.calls.set(shared.calls.get() + 1),
            }
            Some(())
        });
    }

    pub fn reset(&self, context: &Context, name: Name<'_>) {
        self.regions.with(|regions| {
            let shared = find(regions, name)?;
            shared.parts().for_each(|part| part.region.clear());
            shared.calls.set(0);
            shared_units::notify(context.shared_counts, BrokerRequest::Reset, true, name);
            (shared.depth.get() != 0).then(|| shared.begin(context))
        });
    }

    /// Calls `visit` with each thread's part of the region, or returns `None` if there is no such
    /// region.
    pub fn for_each_part(&self, name: Name<'_>, visit: impl FnMut(Region<'static>)) -> Option<()> {
        self.regions.with(|regions| {
            find(regions, name).map(|shared| shared.parts().map(|part| part.region).for_each(visit))
        })
    }
}

fn find(regions: &Table<&'static SharedRegion>, name: Name<'_>) -> Option<&'static SharedRegion> {
    regions.find(name.hash(), |shared| shared.name == name.bytes())
}

fn find_or_create(
    regions: &mut Table<&'static SharedRegion>,
    context: &Context,
    name: Name<'_>,
) -> Option<&'static SharedRegion> {
    if let Some(known) = find(regions, name) {
        return Some(known);
    }
    if name.bytes().len() > MAX_NAME_BYTES {
        context.shared_counts.report(Incident::BadName);
        return None;
    }
    let shared = &*arena::leak(SharedRegion {
        name: arena::copy_of(name.bytes())?,
        depth: Cell::new(0),
        calls: Cell::new(0),
        cpu_at_start: Cell::new(None),
        newest_thread: Cell::new(None),
        parts: Cell::new(None),
    })?;
    regions.insert(name.hash(), shared)?;
    Some(shared)
}

impl SharedRegion {
    fn parts(&self) -> impl Iterator<Item = &'static ThreadPart> {
        core::iter::successors(self.parts.get(), |part| part.next)
    }

    fn running_parts(&self) -> impl Iterator<Item = &'static ThreadPart> {
        self.parts().filter(|part| !part.done.get())
    }

    /// Adds the threads that have started since the last call. If the region has been open since
    /// then, all that they did belongs to it.
    fn add_new_threads(&self, context: &Context, was_open: bool) {
        let known = self.newest_thread.get().map(core::ptr::from_ref);
        let threads = context.shared_counts.threads(context.process).flatten();
        for (index, thread) in
            threads.take_while(|&thread| Some(core::ptr::from_ref(thread)) != known).enumerate()
        {
            if index == 0 {
                self.newest_thread.set(Some(thread));
            }
            if !was_open && thread.end_ticks.get() != 0 {
                continue;
            }
            let Some(region) = context.shared_counts.add_region(thread, self.name, true) else {
                continue;
            };
            match thread.begin_ticks.get() {
                0 if was_open => note_unread(region, u64::MAX),
                begin_ticks => region.start()[Slots::TICKS].set(begin_ticks),
            }
            let part =
                ThreadPart { thread, region, done: Cell::new(false), next: self.parts.get() };
            self.parts.set(arena::leak(part).map(|part| &*part).or(self.parts.get()));
        }
    }

    fn begin(&self, context: &Context) {
        self.add_new_threads(context, false);
        for part in self.running_parts() {
            part.done.set(part.thread.end_ticks.get() != 0);
            if !part.done.get() {
                let (sample, unread) = sampler::sample_thread(context, part.thread);
                note_unread(part.region, unread);
                part.region.start().iter().zip(sample).for_each(|(word, count)| word.set(count));
            }
            part.region.head.depth.set((!part.done.get()).into());
        }
        self.cpu_at_start.set(process_cpu_time(context));
    }

    fn end(&self, context: &Context) {
        let cpu = process_cpu_time(context).zip(self.cpu_at_start.get());
        self.add_new_threads(context, true);
        let (calls, mut seen) = (self.calls.take() + 1, 0u64);
        for part in self.running_parts() {
            part.done.set(part.thread.end_ticks.get() != 0);
            let (sample, unread) = sampler::sample_thread(context, part.thread);
            note_unread(part.region, unread);
            if let Some((ProcessCpuTime { slot, .. }, _)) = cpu {
                seen += sample[slot].saturating_sub(part.region.start()[slot].get());
            }
            part.region.commit(
                &context.shared_counts,
                calls,
                sample[Slots::TICKS],
                sample[1..].iter().copied(),
            );
            part.region.head.depth.set(0);
        }
        // Threads that did not come from `pthread_create` have no record, but do use CPU time.
        if let (Some((now, before)), Some(part)) = (cpu, self.parts.get()) {
            let used = now.nanoseconds.saturating_sub(before.nanoseconds);
            part.region
                .head
                .others_work
                .add(used.saturating_sub(seen + used / 10 + UNEXPLAINED_NANOSECONDS));
        }
    }
}

/// Returns `None` if the run counts nothing that would miss a thread without a record.
fn process_cpu_time(context: &Context) -> Option<ProcessCpuTime> {
    let slots = context.shared_counts.slots();
    let slot =
        slots.usage_range().chain(slots.pmu_range()).next().filter(|_| slots.exact.is_empty())?;
    Some(ProcessCpuTime { slot, nanoseconds: sys::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID)? })
}
