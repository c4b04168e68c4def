//! Reads everything that the run counts, for the calling thread or for another.

use core::cell::Cell;
use core::ops::Range;

use eaves_shared_counts::{Counter, MAX_SLOTS, Region, Sample, SlotSet, Slots, Thread, Word};
use eaves_sys::{clock, os, sys};

use crate::context::{Context, FirstSeen};
use crate::pmu;

/// Reads the counts of the calling thread.
pub struct Sampler {
    context: &'static Context,
    record: &'static Thread,
    clock: Clock,
    usage: Range<usize>,
    migrations: Range<usize>,
    events: Range<usize>,
    exact: Range<usize>,
    pmu_events: Option<pmu::Events>,
    last_migrations: Cell<Option<Migrations>>,
}

#[derive(Clone, Copy)]
struct Migrations {
    count: u64,
    /// The thread's context switches when `count` was read.
    switches: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Clock {
    Processor,
    Library,
    /// Used under instrumentation, where the C library's instructions would be counted.
    SystemCall,
}

/// Stores `counts` in `range`, and returns the slots that stay unread: all of them if there are no
/// counts.
#[inline(always)]
fn store(range: &Range<usize>, counts: Option<&[u64]>, sample: &[Word]) -> SlotSet {
    let Some(counts) = counts else { return Slots::set_of(range.clone()) };
    sample[range.clone()].iter().zip(counts).for_each(|(slot, &count)| slot.set(count));
    0
}

impl Sampler {
    pub fn new(context: &'static Context, record: &'static Thread, first_seen: FirstSeen) -> Self {
        let slots = context.shared_counts.slots();
        let clock = match context.shared_counts.header().fast_clock.get() {
            0 if slots.exact.is_empty() => Clock::Library,
            0 => Clock::SystemCall,
            _ => Clock::Processor,
        };
        Self {
            context,
            record,
            clock,
            last_migrations: Cell::new(None),
            usage: slots.usage_range(),
            migrations: slots.migrations_range(),
            events: slots.pmu_range(),
            exact: slots.exact_range(),
            pmu_events: pmu::Events::request(context.shared_counts, record, first_seen),
        }
    }

    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        if self.clock == Clock::Processor {
            clock::processor_counter()
        } else {
            self.kernel_ticks()
        }
    }

    fn kernel_ticks(&self) -> u64 {
        if self.clock == Clock::SystemCall {
            return clock::ticks(false);
        }
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: this is the C library's `clock_gettime`, which writes one timespec.
        unsafe { (self.context.host.clock_gettime)(clock::REFERENCE, &raw mut time) };
        sys::in_nanoseconds(time)
    }

    #[inline(always)]
    pub fn read_counters(&self, sample: &[Word]) {
        exact(self.record, &self.exact, sample);
    }

    /// Fills every slot but the time, and returns those that could not be read. The costliest
    /// reading comes first, so that the finer counters do not count it.
    #[inline(always)]
    pub fn read_at_start(&self, sample: &[Word]) -> SlotSet {
        let unread = self.kernel_counts(true, sample) | self.events(sample);
        self.read_counters(sample);
        unread
    }

    /// Does the same as [`Self::read_at_start`], in reverse order.
    #[inline(always)]
    pub fn read_at_stop(&self, sample: &[Word]) -> SlotSet {
        self.read_counters(sample);
        self.events(sample) | self.kernel_counts(false, sample)
    }

    #[inline(always)]
    fn kernel_counts(&self, is_start: bool, sample: &[Word]) -> SlotSet {
        if self.usage.is_empty() {
            return 0;
        }
        let (mut usage, mut unread) = (os::own_usage(), 0);
        if !self.migrations.is_empty() {
            // Reading the migrations takes a file in /proc, so skip it if the thread has not been
            // switched out: it cannot have moved then.
            let switches =
                usage.map(|usage| usage[os::VOLUNTARY_SWITCHES] + usage[os::INVOLUNTARY_SWITCHES]);
            if self.last_migrations.get().map(|last| last.switches) != switches {
                let read = switches.zip(self.context.task(self.record).migrations());
                self.last_migrations
                    .set(read.map(|(switches, count)| Migrations { count, switches }));
                usage = if is_start { os::own_usage() } else { usage };
            }
            let migrations = self.last_migrations.get().map(|last| [last.count]);
            unread = store(&self.migrations, migrations.as_ref().map(|count| &count[..]), sample);
        }
        unread | store(&self.usage, usage.as_ref().map(|usage| &usage[..]), sample)
    }

    #[inline(always)]
    fn events(&self, sample: &[Word]) -> SlotSet {
        if self.events.is_empty() {
            return 0;
        }
        let read =
            self.pmu_events.as_ref().and_then(|events| events.read(&sample[self.events.clone()]));
        if read.is_some() { 0 } else { Slots::set_of(self.events.clone()) }
    }

    pub fn close(&mut self) {
        self.record.pmu_leaders.iter().for_each(|leader| leader.set(0));
        self.pmu_events = None;
    }
}

#[inline(always)]
fn exact(thread: &Thread, range: &Range<usize>, sample: &[Word]) {
    sample[range.clone()]
        .iter()
        .zip(&thread.counters)
        .for_each(|(slot, counter)| slot.set(counter.get()));
}

/// Reads any thread of this process, running or ended. It also returns the slots that could not be
/// read.
pub fn sample_thread(context: &Context, thread: &Thread) -> (Sample, SlotSet) {
    let (slots, task) = (context.shared_counts.slots(), context.task(thread));
    let sample: &[Word; MAX_SLOTS] = &core::array::from_fn(|_| Word::default());
    let ended = thread.end_ticks.acquire();
    let mut unread = 0;
    if ended != 0 {
        let (last, read) = thread.last_sample();
        store(&(0..MAX_SLOTS), Some(&last), sample);
        unread = !read & Slots::set_of(1..slots.exact_range().start);
    } else {
        if slots.migrations {
            unread |= store(
                &slots.migrations_range(),
                task.migrations().as_ref().map(core::slice::from_ref),
                sample,
            );
        }
        if slots.usage {
            unread |=
                store(&slots.usage_range(), task.usage().as_ref().map(|usage| &usage[..]), sample);
        }
        if pmu::read_other(context.shared_counts, thread, &sample[slots.pmu_range()]).is_none() {
            unread |= Slots::set_of(slots.pmu_range());
        }
    }
    exact(thread, &slots.exact_range(), sample);
    sample[Slots::TICKS].set(if ended == 0 {
        context.shared_counts.header().ticks()
    } else {
        ended
    });
    (sample.each_ref().map(Word::get), unread)
}

/// Records in the region that these slots could not be read.
#[inline(always)]
pub fn note_unread(region: Region<'_>, unread: u64) {
    if unread != 0 {
        region.head.unread.set(region.head.unread.get() | unread);
    }
}

/// Brings the calling thread's simulated counters up to date, as the cache simulation works in
/// batches. The instrumentation client recognises this no-op; see
/// `crates/inject/instrument/src/own_code.rs`.
#[inline(always)]
pub fn flush_simulation() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: these bytes are one NOP instruction.
    unsafe {
        core::arch::asm!(
            ".byte 0x0f, 0x1f, 0x84, 0x00",
            ".ascii \"EAVF\"",
            options(nostack, preserves_flags)
        );
    }
}

/// A guard that undoes what the calling thread's instrumented counters gain during its lifetime.
/// The run-time's own code is never counted, but the C library functions that it calls are.
pub struct Uncounted {
    thread: &'static Thread,
    before: [u64; Counter::COUNT],
    /// The positions of the counters that keep what they gain, because that time has passed.
    overhead: [Option<usize>; 2],
}

impl Uncounted {
    pub fn new(thread: &'static Thread, slots: Slots) -> Self {
        flush_simulation();
        Self {
            thread,
            before: core::array::from_fn(|counter| thread.counters[counter].get()),
            overhead: Counter::OVERHEAD.map(|counter| slots.exact.position(counter)),
        }
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        flush_simulation();
        let counters = self.thread.counters.iter().zip(self.before).enumerate();
        counters
            .filter(|(position, _)| !self.overhead.contains(&Some(*position)))
            .for_each(|(_, (counter, before))| counter.set(before));
    }
}
