//! One thread's account of one region.

use core::sync::atomic::{Ordering, fence};

use crate::records::Link;
use crate::word::{store_text, text_of};
use crate::{CallLog, MAX_SLOTS, Sample, SharedCounts, Word};

/// Followed by the sample at the open call's start, two copies of the totals, and the name.
#[repr(C)]
pub struct RegionHead {
    link: Link,
    /// The offset of the thread whose counts these are.
    pub thread: Word,
    /// Not 0 for a thread's part of a process-wide region.
    pub process_wide: Word,
    pub stray_stops: Word,
    /// Work of this thread, and unmarked work of the others, in the calls that were watched. In a
    /// process-wide region, the others are threads that have no record.
    pub own_work: Word,
    pub others_work: Word,
    /// The slots for which a reading has failed.
    pub unread: Word,
    /// The watch at the open call's start: own work, others' work, others' marks.
    pub watch: [Word; 3],
    pub log: CallLog,
    pub(crate) name_words: Word,
    /// How many starts await their stop.
    pub depth: Word,
    /// Stops of recursive calls, which count once the outermost call ends.
    pub inner_calls: Word,
    /// Counts the changes of the totals. Its lowest bit says which copy is valid.
    pub version: Word,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Totals {
    pub calls: u64,
    pub counts: Sample,
}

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
    /// The head comes from a shared counts that has [`Self::tail_words`] more words after it, and its
    /// `name_words` has not changed since that was checked if [`Self::name_words`] is used.
    #[inline]
    pub unsafe fn from_head(head: &'a RegionHead, slots: usize) -> Self {
        Self { head, slots }
    }

    #[inline]
    fn tail(&self, start: usize, words: usize) -> &'a [Word] {
        // SAFETY: within the tail, which `from_head` vouches for.
        unsafe {
            core::slice::from_raw_parts(
                core::ptr::from_ref(self.head).add(1).cast::<Word>().add(start),
                words,
            )
        }
    }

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
        // Touches every page now, so that no fault of the marker's own falls into the region.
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

    /// `None` if a thread that is still running changed them during every attempt.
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
