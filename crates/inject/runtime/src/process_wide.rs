//! Regions that count every thread of the process. Whichever thread calls the marker reads all the
//! others, and keeps a record for each.

use core::cell::Cell;

use eaves_shared_counts::broker::Ask;
use eaves_shared_counts::{Incident, MAX_NAME_BYTES, Region, Slots, Thread};
use eaves_sys::sys;

use crate::instance::Instance;
use crate::lock::Lock;
use crate::name::Name;
use crate::table::Table;
use crate::thread::note_unread;
use crate::{arena, sampler, shared_units};

/// The CPU time, beyond a tenth, that a call's threads may leave unexplained.
const UNSEEN_NANOSECONDS: u64 = 10_000_000;

pub struct ProcessWide {
    /// The lock also guards the cells of every `Shared` and `Member`.
    regions: Lock<Table<&'static Shared>>,
}

struct Shared {
    name: &'static [u8],
    /// Starts that await their stop, by any thread. The region counts while there is one.
    depth: Cell<u64>,
    calls: Cell<u64>,
    cpu_at_start: Cell<Option<(usize, u64)>>,
    newest_thread: Cell<Option<&'static Thread>>,
    members: Cell<Option<&'static Member>>,
}

struct Member {
    thread: &'static Thread,
    region: Region<'static>,
    /// It has ended, and its last counts are in the region.
    done: Cell<bool>,
    next: Option<&'static Member>,
}

impl ProcessWide {
    pub const fn new() -> Self {
        Self { regions: Lock::new(Table::new()) }
    }

    /// Runs `action` while no process-wide marker does.
    pub fn excluded(&self, action: impl FnOnce()) {
        self.regions.with(|_| action());
    }

    pub fn start(&self, instance: &Instance, name: Name<'_>) {
        self.regions.with(|regions| {
            let shared = find_or_create(regions, instance, name)?;
            if shared.depth.replace(shared.depth.get() + 1) == 0 {
                shared_units::tell(instance.shared_counts, Ask::Enter, true, name);
                shared.begin(instance);
            }
            Some(())
        });
    }

    pub fn stop(&self, instance: &Instance, caller: &Thread, name: Name<'_>) {
        self.regions.with(|regions| {
            let shared = find_or_create(regions, instance, name)?;
            match shared.depth.replace(shared.depth.get().saturating_sub(1)) {
                0 => {
                    shared.admit_threads(instance, false);
                    shared
                        .members()
                        .find(|member| core::ptr::eq(member.thread, caller))?
                        .region
                        .head
                        .stray_stops
                        .add(1);
                }
                1 => {
                    shared.end(instance);
                    shared_units::tell(instance.shared_counts, Ask::Leave, true, name);
                }
                _ => shared.calls.set(shared.calls.get() + 1),
            }
            Some(())
        });
    }

    pub fn reset(&self, instance: &Instance, name: Name<'_>) {
        self.regions.with(|regions| {
            let shared = find(regions, name)?;
            shared.members().for_each(|member| member.region.clear());
            shared.calls.set(0);
            shared_units::tell(instance.shared_counts, Ask::Reset, true, name);
            (shared.depth.get() != 0).then(|| shared.begin(instance))
        });
    }

    /// Calls `visit` with each thread's part of the region. `None` if there is no such region.
    pub fn for_each_part(&self, name: Name<'_>, visit: impl FnMut(Region<'static>)) -> Option<()> {
        self.regions.with(|regions| {
            find(regions, name)
                .map(|shared| shared.members().map(|member| member.region).for_each(visit))
        })
    }
}

fn find(regions: &Table<&'static Shared>, name: Name<'_>) -> Option<&'static Shared> {
    regions.find(name.hash(), |shared| shared.name == name.bytes())
}

fn find_or_create(
    regions: &mut Table<&'static Shared>,
    instance: &Instance,
    name: Name<'_>,
) -> Option<&'static Shared> {
    if let Some(known) = find(regions, name) {
        return Some(known);
    }
    if name.bytes().len() > MAX_NAME_BYTES {
        instance.shared_counts.report(Incident::BadName);
        return None;
    }
    let shared = &*arena::leak(Shared {
        name: arena::copy_of(name.bytes())?,
        depth: Cell::new(0),
        calls: Cell::new(0),
        cpu_at_start: Cell::new(None),
        newest_thread: Cell::new(None),
        members: Cell::new(None),
    })?;
    regions.insert(name.hash(), shared)?;
    Some(shared)
}

impl Shared {
    fn members(&self) -> impl Iterator<Item = &'static Member> {
        core::iter::successors(self.members.get(), |member| member.next)
    }

    fn running_members(&self) -> impl Iterator<Item = &'static Member> {
        self.members().filter(|member| !member.done.get())
    }

    /// Adds the threads that are new since the last look. If the region has been open since then,
    /// all that they did belongs to it.
    fn admit_threads(&self, instance: &Instance, was_open: bool) {
        let known = self.newest_thread.get().map(core::ptr::from_ref);
        let threads = instance.shared_counts.threads(instance.process).flatten();
        for (index, thread) in
            threads.take_while(|&thread| Some(core::ptr::from_ref(thread)) != known).enumerate()
        {
            if index == 0 {
                self.newest_thread.set(Some(thread));
            }
            if !was_open && thread.end_ticks.get() != 0 {
                continue;
            }
            let Some(region) = instance.shared_counts.add_region(thread, self.name, true) else {
                continue;
            };
            match thread.begin_ticks.get() {
                0 if was_open => note_unread(region, u64::MAX),
                born => region.start()[Slots::TICKS].set(born),
            }
            let member =
                Member { thread, region, done: Cell::new(false), next: self.members.get() };
            self.members.set(arena::leak(member).map(|member| &*member).or(self.members.get()));
        }
    }

    fn begin(&self, instance: &Instance) {
        self.admit_threads(instance, false);
        for member in self.running_members() {
            member.done.set(member.thread.end_ticks.get() != 0);
            if !member.done.get() {
                let (sample, unread) = sampler::any_thread(instance, member.thread);
                note_unread(member.region, unread);
                member.region.start().iter().zip(sample).for_each(|(word, count)| word.set(count));
            }
            member.region.head.depth.set((!member.done.get()).into());
        }
        self.cpu_at_start.set(process_cpu_time(instance));
    }

    fn end(&self, instance: &Instance) {
        let cpu = process_cpu_time(instance).zip(self.cpu_at_start.get());
        self.admit_threads(instance, true);
        let (calls, mut seen) = (self.calls.take() + 1, 0u64);
        for member in self.running_members() {
            member.done.set(member.thread.end_ticks.get() != 0);
            let (sample, unread) = sampler::any_thread(instance, member.thread);
            note_unread(member.region, unread);
            if let Some(((slot, _), _)) = cpu {
                seen += sample[slot].saturating_sub(member.region.start()[slot].get());
            }
            member.region.commit(
                &instance.shared_counts,
                calls,
                sample[Slots::TICKS],
                sample[1..].iter().copied(),
            );
            member.region.head.depth.set(0);
        }
        // Threads that did not come from `pthread_create` have no record, but do use CPU time.
        if let (Some(((_, now), (_, before))), Some(member)) = (cpu, self.members.get()) {
            let used = now.saturating_sub(before);
            member
                .region
                .head
                .others_work
                .add(used.saturating_sub(seen + used / 10 + UNSEEN_NANOSECONDS));
        }
    }
}

/// The slot that holds a thread's CPU time, and the process's. `None` where the run counts nothing
/// that a thread without a record would be missing from.
fn process_cpu_time(instance: &Instance) -> Option<(usize, u64)> {
    let slots = instance.shared_counts.slots();
    let slot =
        slots.usage_range().chain(slots.pmu_range()).next().filter(|_| slots.exact.is_empty())?;
    Some((slot, sys::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID)?))
}
