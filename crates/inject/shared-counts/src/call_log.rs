//! The times at which one thread was in one region: all calls while there are few, and then a
//! sample.
//!
//! The sample holds the calls that were open when the clock passed a multiple of 2^`shift` ticks.
//! All threads read one clock, so their samples tell how many were in the region at those moments,
//! and no marker has to write to memory that another thread uses.

use core::ops::Range;

use crate::{SharedCounts, Thread, Word};

/// A full log keeps about half of its calls, which gives the region's time to a few percent.
const MAX_CALLS: usize = 256;
const GROWTH: usize = 4;
/// A thread's logs may grow by this many entries, enough for 32 full logs, with calls of any
/// length. Logging every call of thousands of regions would cost more than the markers do.
const ENTRY_BUDGET: u64 = 11_000;
/// Beyond the budget, the sampled moments are at least about a microsecond apart.
const OVER_BUDGET_SHIFT: u32 = if cfg!(target_arch = "x86_64") { 12 } else { 8 };

/// The ticks of a call's start and end.
type Entry = [Word; 2];

#[repr(C)]
pub struct CallLog {
    first: [Entry; 1],
    /// The offset of the entries that have outgrown `first`, after a word with their capacity.
    grown: Word,
    len: Word,
    shift: Word,
}

/// The largest shift at which the call is in the sample.
fn largest_shift([start, end]: &Entry) -> u32 {
    (start.get() ^ end.get()).checked_ilog2().unwrap_or(0)
}

/// Stores the start first. Entries are only overwritten with later ones, so a kill between the two
/// stores leaves an empty call.
fn store(entry: &Entry, start: u64, end: u64) {
    entry[0].publish(start);
    entry[1].publish(end);
}

impl CallLog {
    /// The log holds the calls that span a multiple of 2^`shift` ticks.
    #[inline(always)]
    pub fn shift(&self) -> u32 {
        self.shift.get() as u32 % u64::BITS
    }

    pub fn clear(&self) {
        self.len.set(0);
        self.shift.set(0);
    }

    /// Returns the calls, latest first, so that a reader misses none that the thread moves
    /// meanwhile. It may see one twice.
    pub fn calls<'a>(
        &'a self,
        shared_counts: &SharedCounts<'a>,
    ) -> impl Iterator<Item = Range<u64>> + use<'a> {
        let len = self.len.acquire() as usize;
        let entries = self.entries(shared_counts).unwrap_or_default().iter().take(len).rev();
        entries.map(|[start, end]| {
            let end = end.acquire();
            start.acquire()..end
        })
    }

    /// Returns `None` if the log is damaged.
    fn entries<'a>(&'a self, shared_counts: &SharedCounts<'a>) -> Option<&'a [Entry]> {
        match self.grown.acquire() {
            0 => Some(&self.first),
            offset => {
                let capacity = (shared_counts.span(offset, 1)?[0].get() as usize).min(MAX_CALLS);
                Some(shared_counts.span(offset, 1 + 2 * capacity)?[1..].as_chunks().0)
            }
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn push(
        &self,
        shared_counts: &SharedCounts<'_>,
        thread: u64,
        start: u64,
        end: u64,
    ) -> Option<()> {
        let mut entries = self.entries(shared_counts)?;
        let is_full = |entries: &[Entry]| self.len.get() >= entries.len() as u64;
        if is_full(entries) {
            let logged = &shared_counts.get::<Thread>(thread)?.log_entries;
            if logged.get() > ENTRY_BUDGET && self.shift() < OVER_BUDGET_SHIFT {
                self.thin_out(entries, OVER_BUDGET_SHIFT);
            }
            if is_full(entries) {
                match self.grow(shared_counts, entries) {
                    Some(larger) => {
                        logged.add_shared(larger.len() as u64);
                        entries = larger;
                    }
                    // This is the smallest shift that drops some calls.
                    None => self.thin_out(entries, entries.iter().map(largest_shift).min()? + 1),
                }
            }
        }
        if (start ^ end) >> self.shift() != 0 {
            store(entries.get(self.len.get() as usize)?, start, end);
            self.len.publish(self.len.get() + 1);
        }
        Some(())
    }

    fn grow<'a>(&self, shared_counts: &SharedCounts<'a>, old: &[Entry]) -> Option<&'a [Entry]> {
        let capacity = Some(GROWTH * old.len()).filter(|&capacity| capacity <= MAX_CALLS)?;
        let offset = shared_counts.allocate_spare(1 + 2 * capacity)?;
        let (size, words) = shared_counts.span(offset, 1 + 2 * capacity)?.split_first()?;
        size.set(capacity as u64);
        words.iter().zip(old.as_flattened()).for_each(|(new, old)| new.set(old.get()));
        self.grown.publish(offset);
        Some(words.as_chunks().0)
    }

    fn thin_out(&self, entries: &[Entry], shift: u32) {
        self.shift.publish(shift.into());
        let mut len = 0;
        for [start, end] in entries.iter().filter(|entry| largest_shift(entry) >= shift) {
            store(&entries[len], start.get(), end.get());
            len += 1;
        }
        self.len.publish(len as u64);
    }
}
