//! The record in which one thread keeps the counts of one region.

use core::sync::atomic::{Ordering, fence};

use crate::records::{Link, MAX_NAME_BYTES, Record, Thread};
use crate::shared_counts::{LINE_WORDS, words_of};
use crate::word::{store_text, text_of};
use crate::{CallLog, MAX_SLOTS, Sample, SharedCounts, Word};

/// The fixed part of the record. Its tail follows: the sample at the start of the open call, two
/// copies of the totals, and the name.
#[repr(C)]
pub struct RegionHead {
    link: Link,
    /// The offset of the thread whose counts these are.
    pub thread: Word,
    /// Nonzero for a thread's part of a process-wide region.
    pub process_wide: Word,
    /// The number of stops that had no start.
    pub stray_stops: Word,
    /// The work of this thread during the calls that were checked for unmarked work.
    pub own_work: Word,
    /// The unmarked work of other threads during those calls. In a process-wide region, these are
    /// the threads that have no record.
    pub others_work: Word,
    /// The slots for which a reading has failed.
    pub unread: Word,
    /// That check's values at the start of the open call: this thread's work, the others' work, and
    /// the others' marker calls.
    pub watch: [Word; 3],
    pub log: CallLog,
    pub(crate) name_words: Word,
    /// The number of starts that have not been stopped yet.
    pub depth: Word,
    /// The stops of recursive calls, which are added once the outermost call ends.
    pub inner_calls: Word,
    /// The number of changes to the totals. Its lowest bit says which copy is valid.
    pub version: Word,
}

/// The sums over a region's completed calls.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Totals {
    pub calls: u64,
    pub counts: Sample,
}

/// A region's record, with its tail.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub head: &'a RegionHead,
    slots: usize,
}

impl<'a> Region<'a> {
    pub(crate) fn tail_words(slots: usize, name_words: usize) -> usize {
        slots + 2 * (1 + slots) + name_words
    }

    /// # Safety
    /// The head lies in the shared counts, with [`Self::tail_words`] more words after it. If
    /// [`Self::name_words`] is used, `name_words` has not changed since that was checked.
    #[inline]
    pub unsafe fn from_head(head: &'a RegionHead, slots: usize) -> Self {
        Self { head, slots }
    }

    #[inline]
    fn tail(&self, start: usize, words: usize) -> &'a [Word] {
        // SAFETY: callers stay within the tail, and `from_head` requires that the tail is mapped.
        unsafe {
            core::slice::from_raw_parts(
                core::ptr::from_ref(self.head).add(1).cast::<Word>().add(start),
                words,
            )
        }
    }

    /// The sample at the start of the open call.
    #[inline]
    pub fn start(&self) -> &'a [Word] {
        self.tail(0, self.slots)
    }

    #[inline]
    fn copy(&self, version: u64) -> &'a [Word] {
        self.tail(self.slots + (version & 1) as usize * (1 + self.slots), 1 + self.slots)
    }

    /// The name, with at least one zero byte after it.
    #[inline]
    pub fn name_words(&self) -> &'a [Word] {
        self.tail(Self::tail_words(self.slots, 0), self.head.name_words.get() as usize)
    }

    pub(crate) fn set_name(&self, name: &[u8]) {
        // Touch every page now, so that the marker's own page faults do not fall into the region.
        self.tail(0, Self::tail_words(self.slots, 0)).iter().for_each(|word| word.set(0));
        store_text(self.name_words(), name);
    }

    pub(crate) fn name_in(words: &'a [Word]) -> impl Iterator<Item = u8> {
        text_of(words)
    }

    #[inline]
    pub fn calls(&self) -> u64 {
        self.copy(self.head.version.get())[0].get()
    }

    /// Adds the counts since the start. One store switches to the new totals, so a kill at any
    /// moment leaves either all of this call or none of it.
    #[inline]
    pub fn commit(
        &self,
        shared_counts: &SharedCounts<'_>,
        calls: u64,
        ticks: u64,
        later_slots: impl Iterator<Item = u64>,
    ) {
        let version = self.head.version.get();
        let (old, new, start) = (self.copy(version), self.copy(version + 1), self.start());
        let add = |(((new, old), start), now): (((&Word, &Word), &Word), u64)| {
            new.set(old.get().wrapping_add(now.saturating_sub(start.get())));
        };
        new[0].set(old[0].get().wrapping_add(calls));
        add((((&new[1], &old[1]), &start[0]), ticks));
        new[2..].iter().zip(&old[2..]).zip(&start[1..]).zip(later_slots).for_each(add);
        self.head.version.publish(version + 1);
        self.head.log_call(shared_counts, start[0].get(), ticks);
    }

    pub fn clear(&self) {
        self.head.log.clear();
        let version = self.head.version.get();
        self.copy(version + 1).iter().for_each(|word| word.set(0));
        self.head.version.publish(version + 1);
        for word in [&self.head.own_work, &self.head.others_work, &self.head.inner_calls] {
            word.set(0);
        }
    }

    /// Returns `None` if a running thread changed the totals during every attempt to read them.
    pub fn totals(&self) -> Option<Totals> {
        (0..10_000).find_map(|_| {
            let version = self.head.version.acquire();
            let copy = self.copy(version);
            let mut totals = Totals { calls: copy[0].get(), counts: [0; MAX_SLOTS] };
            totals.counts.iter_mut().zip(&copy[1..]).for_each(|(count, word)| *count = word.get());
            fence(Ordering::Acquire);
            (self.head.version.get() == version).then_some(totals)
        })
    }
}

// SAFETY: `RegionHead` is `repr(C)`, holds only words, and begins with its link.
unsafe impl Record for RegionHead {
    const KIND: u64 = 0x5245_474e << 32;
}

impl RegionHead {
    /// Adds a call to the log, if it belongs to the sample.
    #[inline(always)]
    pub fn log_call(&self, shared_counts: &SharedCounts<'_>, start: u64, end: u64) {
        if (start ^ end) >> self.log.shift() != 0 {
            self.log.push(shared_counts, self.thread.get(), start, end);
        }
    }
}

impl<'a> SharedCounts<'a> {
    pub fn add_region(
        &self,
        thread: &Thread,
        name: &[u8],
        process_wide: bool,
    ) -> Option<Region<'a>> {
        let (slots, name_words) = (self.slots().count(), name.len() / 8 + 1);
        // SAFETY: `append` has made room for the tail.
        let region = |head| unsafe { Region::from_head(head, slots) };
        let fill = |head: &'a RegionHead| {
            head.thread.set(self.offset_of(thread));
            head.process_wide.set(process_wide.into());
            head.name_words.set(name_words as u64);
            region(head).set_name(name);
        };
        self.append(&self.header().regions, Region::tail_words(slots, name_words), LINE_WORDS, fill)
            .map(region)
    }

    /// Returns the region at an offset. Its name must not be read.
    pub fn region_at(&self, offset: u64) -> Option<Region<'a>> {
        let (head, slots) = (self.get::<RegionHead>(offset)?, self.slots().count());
        self.span(offset, words_of::<RegionHead>() + Region::tail_words(slots, 0))?;
        // SAFETY: `span` checked the tail up to the name.
        Some(unsafe { Region::from_head(head, slots) })
    }

    /// Returns each region with its name, or `None` for a damaged one.
    pub fn regions(
        &self,
    ) -> impl Iterator<Item = Option<(Region<'a>, impl Iterator<Item = u8> + 'a)>> {
        self.walk::<RegionHead>(&self.header().regions).map(|head| {
            let (head, slots) = (head?, self.slots().count());
            let name_words = usize::try_from(head.name_words.get())
                .ok()
                .filter(|&words| words <= MAX_NAME_BYTES / 8 + 1)?;
            let before_name = words_of::<RegionHead>() + Region::tail_words(slots, 0);
            let name = &self.span(self.offset_of(head), before_name + name_words)?[before_name..];
            // SAFETY: `span` checked the tail, and readers take the name from here.
            Some((unsafe { Region::from_head(head, slots) }, Region::name_in(name)))
        })
    }
}
