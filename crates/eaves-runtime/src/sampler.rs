//! Reading everything that the run counts, for the calling thread or for another.

use core::cell::Cell;
use core::ops::Range;

use eaves_ledger::{Counter, Sample, SlotSet, Slots, Thread, clock, os};

use crate::instance::{Instance, Origin};
use crate::pmu;

/// Reads the calling thread.
pub struct Sampler {
    instance: &'static Instance,
    record: &'static Thread,
    clock: Clock,
    usage: Range<usize>,
    migrations: Range<usize>,
    events: Range<usize>,
    exact: Range<usize>,
    group: Option<pmu::Group>,
    /// The thread's context switches when its migrations were last read, and those.
    last_migrations: Cell<Option<(u64, u64)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Clock {
    Processor,
    Library,
    /// Under instrumentation, where the C library's instructions would be counted.
    SystemCall,
}

/// Stores `counts` in `range`. Without them it stores zeros, and gives the range as unread.
#[inline(always)]
fn store(
    range: &Range<usize>,
    counts: Option<&[u64]>,
    put: &mut impl FnMut(usize, u64),
) -> SlotSet {
    match counts {
        Some(counts) => range.clone().zip(counts).for_each(|(slot, &count)| put(slot, count)),
        None => range.clone().for_each(|slot| put(slot, 0)),
    }
    if counts.is_some() { 0 } else { Slots::set_of(range.clone()) }
}

impl Sampler {
    pub fn new(instance: &'static Instance, record: &'static Thread, origin: Origin) -> Self {
        let slots = instance.ledger.slots();
        let clock = match instance.ledger.header().fast_clock.get() {
            0 if slots.exact.is_empty() => Clock::Library,
            0 => Clock::SystemCall,
            _ => Clock::Processor,
        };
        Self {
            instance,
            record,
            clock,
            last_migrations: Cell::new(None),
            usage: slots.usage_range(),
            migrations: slots.migrations_range(),
            events: slots.pmu_range(),
            exact: slots.exact_range(),
            group: pmu::Group::request(instance.ledger, record, origin),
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
        // SAFETY: the C library's function, which writes one timespec.
        unsafe { (self.instance.host.clock_gettime)(clock::REFERENCE, &raw mut time) };
        clock::in_nanoseconds(time)
    }

    /// For a start: the costliest reading first, so that the finer ones do not count it. Fills
    /// every slot but the time, and gives those that could not be read.
    #[inline(always)]
    pub fn read_inwards(&self, mut put: impl FnMut(usize, u64)) -> SlotSet {
        let unread = self.kernel_counts(true, &mut put) | self.events(&mut put);
        exact(self.record, &self.exact, &mut put);
        unread
    }

    /// For a stop: the same in reverse.
    #[inline(always)]
    pub fn read_outwards(&self, mut put: impl FnMut(usize, u64)) -> SlotSet {
        exact(self.record, &self.exact, &mut put);
        self.events(&mut put) | self.kernel_counts(false, &mut put)
    }

    #[inline(always)]
    fn kernel_counts(&self, inwards: bool, put: &mut impl FnMut(usize, u64)) -> SlotSet {
        if self.usage.is_empty() {
            return 0;
        }
        let (mut usage, mut unread) = (os::own_usage(), 0);
        if !self.migrations.is_empty() {
            // Reading them takes a file in /proc, but a thread cannot move without a switch.
            let switches =
                usage.map(|usage| usage[os::VOLUNTARY_SWITCHES] + usage[os::INVOLUNTARY_SWITCHES]);
            if self.last_migrations.get().map(|(then, _)| then) != switches {
                self.last_migrations
                    .set(switches.zip(self.instance.task(self.record).migrations()));
                usage = if inwards { os::own_usage() } else { usage };
            }
            let migrations = self.last_migrations.get().map(|(_, migrations)| [migrations]);
            unread = store(&self.migrations, migrations.as_ref().map(|count| &count[..]), put);
        }
        unread | store(&self.usage, usage.as_ref().map(|usage| &usage[..]), put)
    }

    #[inline(always)]
    fn events(&self, put: &mut impl FnMut(usize, u64)) -> SlotSet {
        if self.events.is_empty() {
            return 0;
        }
        store(
            &self.events,
            self.group.as_ref().and_then(pmu::Group::read).as_ref().map(|counts| &counts[..]),
            put,
        )
    }

    pub fn close(&mut self) {
        self.record.pmu_group.set(0);
        self.group = None;
    }
}

#[inline(always)]
fn exact(thread: &Thread, range: &Range<usize>, put: &mut impl FnMut(usize, u64)) {
    range.clone().zip(&thread.counters).for_each(|(slot, counter)| put(slot, counter.get()));
}

/// Reads any thread of this process, running or ended. Gives the slots that could not be read.
pub fn any_thread(instance: &Instance, thread: &Thread, sample: &mut Sample) -> SlotSet {
    let (slots, task) = (instance.ledger.slots(), instance.task(thread));
    let ended = thread.end_ticks.acquire();
    let mut unread = 0;
    if ended != 0 {
        let (last, read) = thread.last_sample();
        (*sample, unread) = (last, !read & Slots::set_of(1..slots.exact_range().start));
    }
    let put = &mut |slot: usize, count| sample[slot] = count;
    if ended == 0 {
        if slots.migrations {
            unread |= store(
                &slots.migrations_range(),
                task.migrations().as_ref().map(core::slice::from_ref),
                put,
            );
        }
        if slots.usage {
            unread |=
                store(&slots.usage_range(), task.usage().as_ref().map(|usage| &usage[..]), put);
        }
        let events =
            pmu::descriptor(thread).and_then(|fd| pmu::read_from_kernel(fd, slots.pmu_events));
        unread |= store(&slots.pmu_range(), events.as_ref().map(|counts| &counts[..]), put);
    }
    exact(thread, &slots.exact_range(), put);
    put(Slots::TICKS, if ended == 0 { instance.ledger.header().ticks() } else { ended });
    unread
}

/// Takes back what the calling thread's instrumented counters gain while this lives. The run-time's
/// own code is never counted, but the C library's is.
pub struct Uncounted {
    thread: &'static Thread,
    before: [u64; Counter::COUNT],
}

impl Uncounted {
    pub fn new(thread: &'static Thread) -> Self {
        Self { thread, before: core::array::from_fn(|counter| thread.counters[counter].get()) }
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        self.thread
            .counters
            .iter()
            .zip(self.before)
            .for_each(|(counter, before)| counter.set(before));
    }
}
