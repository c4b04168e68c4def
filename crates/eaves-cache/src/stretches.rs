//! Run-length encoding of the sets beyond L1.
//!
//! Streams leave neighbouring sets alike: each holds the successors of the lines in the set before
//! it. Of such a *stretch* only the first set is kept up to date, and a bit marks where it starts.
//! A run of consecutive lines does the same to all of its sets, and so costs as much as one line.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, EMPTY, Entry, NEXT_LINE};
use crate::lanes::{GROUP, Lanes};

/// The sets that one word has a bit for. The first of them always starts a stretch.
pub const BLOCK: usize = u32::BITS as usize;

/// A line's set, and the stretches around it.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    cache: Cache<'a>,
    set: usize,
    word: &'a AtomicU32,
}

impl<'a> Position<'a> {
    #[inline(always)]
    pub fn of(cache: &Cache<'a>, entry: Entry) -> Self {
        let set = cache.index(entry);
        Self { cache: *cache, set, word: cache.stretch_starts(entry) }
    }

    /// With a bit for the start of the next block.
    #[inline(always)]
    fn starts(&self) -> u64 {
        u64::from(self.word.load(Relaxed)) | 1 | 1 << BLOCK
    }

    /// How far back the last start before a set of the block is. That must not be its first.
    #[inline(always)]
    fn distance_back(&self, set: usize) -> usize {
        1 + (self.starts() << (u64::BITS as usize - set % BLOCK)).leading_zeros() as usize
    }

    /// How many sets of its stretch come before this one.
    #[inline(always)]
    pub fn offset(&self) -> usize {
        (self.starts() << (u64::BITS as usize - 1 - self.set % BLOCK)).leading_zeros() as usize
    }

    /// The sets from this one to the end of its stretch.
    #[inline(always)]
    pub fn remaining(&self) -> usize {
        1 + (self.starts() >> (self.set % BLOCK + 1)).trailing_zeros() as usize
    }

    /// Brings this set up to date, as a stretch by itself.
    #[inline(always)]
    pub fn isolate<L: Lanes>(&self) {
        if self.starts() >> (self.set % BLOCK) & 0b11 != 0b11 {
            core::hint::cold_path();
            self.split::<L>(0);
            self.split::<L>(1);
        }
    }

    /// Makes a stretch start so many sets from here, at most at the end of the block.
    #[inline(always)]
    pub fn split<L: Lanes>(&self, ahead: usize) {
        let (set, bit) = (self.set + ahead, self.set % BLOCK + ahead);
        if self.starts() >> bit & 1 != 0 || set >= self.cache.sets() {
            return;
        }
        let distance = self.distance_back(set);
        // SAFETY: the cache has this set, and so the earlier one.
        let [first, own] =
            unsafe { [self.cache.groups_at(set - distance), self.cache.groups_at(set)] };
        for (first, own) in first.iter().zip(own) {
            successors::<L>(first, distance).write(own);
        }
        self.word.store(self.word.load(Relaxed) | 1 << bit, Relaxed);
    }

    /// Joins the stretch that starts here to the one before it, if they are alike.
    #[inline(always)]
    pub fn join<L: Lanes>(&self) {
        // Two lines may have met the same set, which is then joined already.
        if self.set.is_multiple_of(BLOCK) || self.offset() != 0 {
            return;
        }
        let (distance, mut differences) = (self.distance_back(self.set), L::all(0));
        // SAFETY: as above.
        let [first, own] =
            unsafe { [self.cache.groups_at(self.set - distance), self.cache.groups_at(self.set)] };
        for (first, own) in first.iter().zip(own) {
            differences = differences.or(successors::<L>(first, distance).xor(L::read(own)));
        }
        if !differences.has_any(u32::MAX) {
            self.word.store(self.word.load(Relaxed) & !(1 << (self.set % BLOCK)), Relaxed);
        }
    }
}

/// The entries of the lines that come so many after those of a group. Empty ways stay empty.
#[inline(always)]
fn successors<L: Lanes>(group: &[AtomicU32; GROUP], lines: usize) -> L {
    let entries = L::read(group);
    entries.plus(L::all(lines as u32 * NEXT_LINE).without(entries.equals(L::all(EMPTY))))
}
