//! Reading everything that the run counts, for the calling thread or for another.

use core::cell::Cell;
use core::ops::Range;

use eaves_shared_counts::{Counter, MAX_SLOTS, Sample, SlotSet, Slots, Thread, Word};
use eaves_sys::{clock, os};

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
    lent: Option<pmu::Events>,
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

/// Stores `counts` in `range`. Without them, it gives the range as unread.
#[inline(always)]
fn store(range: &Range<usize>, counts: Option<&[u64]>, sample: &[Word]) -> SlotSet {
    let Some(counts) = counts else { return Slots::set_of(range.clone()) };
    sample[range.clone()].iter().zip(counts).for_each(|(slot, &count)| slot.set(count));
    0
}

impl Sampler {
    pub fn new(instance: &'static Instance, record: &'static Thread, origin: Origin) -> Self {
        let slots = instance.shared_counts.slots();
        let clock = match instance.shared_counts.header().fast_clock.get() {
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
            lent: pmu::Events::request(instance.shared_counts, record, origin),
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
    pub fn read_inwards(&self, sample: &[Word]) -> SlotSet {
        let unread = self.kernel_counts(true, sample) | self.events(sample);
        exact(self.record, &self.exact, sample);
        unread
    }

    /// For a stop: the same in reverse.
    #[inline(always)]
    pub fn read_outwards(&self, sample: &[Word]) -> SlotSet {
        exact(self.record, &self.exact, sample);
        self.events(sample) | self.kernel_counts(false, sample)
    }

    #[inline(always)]
    fn kernel_counts(&self, inwards: bool, sample: &[Word]) -> SlotSet {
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
            unread = store(&self.migrations, migrations.as_ref().map(|count| &count[..]), sample);
        }
        unread | store(&self.usage, usage.as_ref().map(|usage| &usage[..]), sample)
    }

    #[inline(always)]
    fn events(&self, sample: &[Word]) -> SlotSet {
        if self.events.is_empty() {
            return 0;
        }
        let read = self.lent.as_ref().and_then(|events| events.read(&sample[self.events.clone()]));
        if read.is_some() { 0 } else { Slots::set_of(self.events.clone()) }
    }

    pub fn close(&mut self) {
        self.record.pmu_leaders.iter().for_each(|leader| leader.set(0));
        self.lent = None;
    }
}

#[inline(always)]
fn exact(thread: &Thread, range: &Range<usize>, sample: &[Word]) {
    sample[range.clone()]
        .iter()
        .zip(&thread.counters)
        .for_each(|(slot, counter)| slot.set(counter.get()));
}

/// Reads any thread of this process, running or ended. Also gives the slots that could not be read.
pub fn any_thread(instance: &Instance, thread: &Thread) -> (Sample, SlotSet) {
    let (slots, task) = (instance.shared_counts.slots(), instance.task(thread));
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
        if pmu::read_other(instance.shared_counts, thread, &sample[slots.pmu_range()]).is_none() {
            unread |= Slots::set_of(slots.pmu_range());
        }
    }
    exact(thread, &slots.exact_range(), sample);
    sample[Slots::TICKS].set(if ended == 0 {
        instance.shared_counts.header().ticks()
    } else {
        ended
    });
    (sample.each_ref().map(Word::get), unread)
}

/// Cache simulation works in batches. The client knows this no-op, and there brings the calling
/// thread's counters up to date; see `crates/inject/instrument/src/own_code.rs`.
#[inline(always)]
pub fn settle() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a no-op.
    unsafe {
        core::arch::asm!(
            ".byte 0x0f, 0x1f, 0x84, 0x00",
            ".ascii \"EAVF\"",
            options(nostack, preserves_flags)
        );
    }
}

/// Takes back what the calling thread's instrumented counters gain while this lives. The run-time's
/// own code is never counted, but the C library's is.
pub struct Uncounted {
    thread: &'static Thread,
    before: [u64; Counter::COUNT],
}

impl Uncounted {
    pub fn new(thread: &'static Thread) -> Self {
        settle();
        Self { thread, before: core::array::from_fn(|counter| thread.counters[counter].get()) }
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        settle();
        self.thread
            .counters
            .iter()
            .zip(self.before)
            .for_each(|(counter, before)| counter.set(before));
    }
}
