//! When one thread was in one region: all of its calls while they are few, and then a sample.
//!
//! The sample has the calls that were open when the clock passed a multiple of 2^`shift` ticks.
//! All threads read one clock, so their samples tell how many were in the region at those moments,
//! and no marker has to write to memory that another thread uses.

use core::ops::Range;

use crate::{RegionHead, SharedCounts, Thread, Word};

/// A full log keeps about half of them, which tells the region's time to a few percent.
const MOST_CALLS: usize = 256;
const GROWTH: usize = 4;
/// A thread's logs may grow by this many entries, those of 32 full ones, for calls of any length.
/// Logging every call of thousands of regions would cost more than the markers do.
const ALLOWANCE: u64 = 11_000;
/// Beyond the allowance, moments are at least a microsecond or so apart.
const FRUGAL_SHIFT: u32 = if cfg!(target_arch = "x86_64") { 12 } else { 8 };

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
fn last_shift([start, end]: &Entry) -> u32 {
    (start.get() ^ end.get()).checked_ilog2().unwrap_or(0)
}

/// The start comes first. A kill between the two stores then leaves an empty call, as entries are
/// only overwritten with later ones.
fn store(entry: &Entry, start: u64, end: u64) {
    entry[0].publish(start);
    entry[1].publish(end);
}

impl RegionHead {
    #[inline(always)]
    pub fn log_call(&self, shared_counts: &SharedCounts<'_>, start: u64, end: u64) {
        if (start ^ end) >> self.log.shift() != 0 {
            self.log.push(shared_counts, self.thread.get(), start, end);
        }
    }
}

impl CallLog {
    #[inline(always)]
    pub fn shift(&self) -> u32 {
        self.shift.get() as u32 % u64::BITS
    }

    pub fn clear(&self) {
        self.len.set(0);
        self.shift.set(0);
    }

    /// The latest first, so that a reader misses none of those that the thread moves meanwhile.
    /// It may see one twice.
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

    /// `None` if the log is damaged.
    fn entries<'a>(&'a self, shared_counts: &SharedCounts<'a>) -> Option<&'a [Entry]> {
        match self.grown.acquire() {
            0 => Some(&self.first),
            offset => {
                let capacity = (shared_counts.span(offset, 1)?[0].get() as usize).min(MOST_CALLS);
                Some(shared_counts.span(offset, 1 + 2 * capacity)?[1..].as_chunks().0)
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn push(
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
            if logged.get() > ALLOWANCE && self.shift() < FRUGAL_SHIFT {
                self.thin(entries, FRUGAL_SHIFT);
            }
            if is_full(entries) {
                match self.grow(shared_counts, entries) {
                    Some(larger) => {
                        logged.add_shared(larger.len() as u64);
                        entries = larger;
                    }
                    // This is the least shift that drops some calls.
                    None => self.thin(entries, entries.iter().map(last_shift).min()? + 1),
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
        let capacity = Some(GROWTH * old.len()).filter(|&capacity| capacity <= MOST_CALLS)?;
        let offset = shared_counts.allocate_spare(1 + 2 * capacity)?;
        let (size, words) = shared_counts.span(offset, 1 + 2 * capacity)?.split_first()?;
        size.set(capacity as u64);
        words.iter().zip(old.as_flattened()).for_each(|(new, old)| new.set(old.get()));
        self.grown.publish(offset);
        Some(words.as_chunks().0)
    }

    fn thin(&self, entries: &[Entry], shift: u32) {
        self.shift.publish(shift.into());
        let mut len = 0;
        for [start, end] in entries.iter().filter(|entry| last_shift(entry) >= shift) {
            store(&entries[len], start.get(), end.get());
            len += 1;
        }
        self.len.publish(len as u64);
    }
}
