//! Run-length encoding of the sets of L2 and L3.
//!
//! After a stream has passed, neighbouring sets are alike: each holds the successors of the lines
//! in the set before it. Such sets form a *range*. Only the first set of a range is kept up to
//! date, and a bit marks where the range starts. A run of consecutive lines does the same to every
//! set of a range, and so costs as much as one line.
//!
//! A loop whose data fit in the cache never evicts the scattered lines of earlier code. So the
//! ranges in a block of sets may cover only the most recently used ways, and each set then stores
//! its older ways itself.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::Cache;
use crate::entry::{EMPTY, Entry, NEXT_LINE};
use crate::hierarchy::{MAX_WAYS, SETS_PER_BLOCK};
use crate::simd::{Aligned, Group, LANES, Simd};

/// The ends of streams split a block into at most this many ranges. If it has more, differences in
/// its older ways are the likely cause.
const MAX_EXPECTED_RANGES: u32 = 4;

static WAYS_UP_TO: Aligned<[[Group; MAX_WAYS / LANES]; MAX_WAYS]> = {
    let (mut table, mut cell) = ([[[0; LANES]; MAX_WAYS / LANES]; MAX_WAYS], 0);
    while cell < MAX_WAYS * MAX_WAYS {
        let (last, way) = (cell / MAX_WAYS, cell % MAX_WAYS);
        table[last][way / LANES][way % LANES] = if way <= last { u32::MAX } else { 0 };
        cell += 1;
    }
    Aligned(table)
};

/// Returns, for each group of a set, a mask of the ways up to and including `last`.
#[inline(always)]
pub fn ways_up_to(last: usize) -> &'static [Group; MAX_WAYS / LANES] {
    &WAYS_UP_TO.0[last % MAX_WAYS]
}

/// A line's set, and the ranges around it.
#[derive(Clone, Copy)]
pub struct SetPosition<'a> {
    cache: Cache<'a>,
    set: usize,
    starts: &'a AtomicU32,
    unshared_ways: &'a AtomicU32,
}

impl<'a> SetPosition<'a> {
    #[inline(always)]
    pub fn of(cache: &Cache<'a>, entry: Entry) -> Self {
        let [starts, unshared_ways] = cache.block_state(entry);
        Self { cache: *cache, set: cache.index(entry), starts, unshared_ways }
    }

    /// Returns the bits of the range starts, including the start of the next block.
    #[inline(always)]
    fn starts(&self) -> u64 {
        u64::from(self.starts.load(Relaxed)) | 1 | 1 << SETS_PER_BLOCK
    }

    #[inline(always)]
    fn last_shared_way(&self) -> usize {
        (self.cache.ways() - 1).saturating_sub(self.unshared_ways.load(Relaxed) as usize)
    }

    /// Returns the distance to the last range start before `set`, which must not be its block's
    /// first.
    #[inline(always)]
    fn distance_back(&self, set: usize) -> usize {
        1 + (self.starts() << (u64::BITS as usize - set % SETS_PER_BLOCK)).leading_zeros() as usize
    }

    /// Returns how many sets of its range come before this one.
    #[inline(always)]
    pub fn offset(&self) -> usize {
        (self.starts() << (u64::BITS as usize - 1 - self.set % SETS_PER_BLOCK)).leading_zeros()
            as usize
    }

    /// Returns the number of sets from this one to the end of its range.
    #[inline(always)]
    pub fn remaining(&self) -> usize {
        1 + (self.starts() >> (self.set % SETS_PER_BLOCK + 1)).trailing_zeros() as usize
    }

    /// Brings this set up to date, and makes it a range of its own.
    #[inline(always)]
    pub fn isolate<V: Simd>(&self) {
        if self.starts() >> (self.set % SETS_PER_BLOCK) & 0b11 != 0b11 {
            crate::hint::cold_path();
            self.split::<V>(0);
            self.split::<V>(1);
        }
    }

    /// Starts a new range `ahead` sets from here, which must not be beyond the end of the block.
    #[inline(always)]
    pub fn split<V: Simd>(&self, ahead: usize) {
        let (set, bit) = (self.set + ahead, self.set % SETS_PER_BLOCK + ahead);
        if self.starts() >> bit & 1 != 0 || set >= self.cache.sets() {
            return;
        }
        let (distance, shared) = (self.distance_back(set), ways_up_to(self.last_shared_way()));
        // SAFETY: `set` was checked above, and the start of its range lies before it.
        let (first, own) =
            unsafe { (self.cache.groups_at(set - distance), self.cache.groups_at(set)) };
        for ((first, own), shared) in first.iter().zip(own).zip(shared) {
            V::load(own).blend(successors(first, distance), V::from_group(*shared)).store(own);
        }
        self.starts.store(self.starts.load(Relaxed) | 1 << bit, Relaxed);
    }

    /// Makes the block's ranges cover at least the ways up to this one.
    #[inline(always)]
    pub fn share_up_to<V: Simd>(&self, way: usize) {
        if way > self.last_shared_way() {
            self.dissolve::<V>(way);
        }
    }

    /// Makes each set of the block a range of its own, so that the covered ways can change.
    #[inline(always)]
    fn dissolve<V: Simd>(&self, last_shared_way: usize) {
        crate::hint::cold_path();
        let first = Self { set: self.set - self.set % SETS_PER_BLOCK, ..*self };
        for ahead in 1..SETS_PER_BLOCK {
            first.split::<V>(ahead);
        }
        self.unshared_ways.store((self.cache.ways() - 1 - last_shared_way) as u32, Relaxed);
    }

    /// Joins the range that starts here to the one before it, or returns false if they differ.
    /// `needed_way` is the least recently used way that a run has just inspected.
    #[inline(always)]
    pub fn join<V: Simd>(&self, needed_way: usize) -> bool {
        // Two lines may have visited the same set, which is then already joined.
        if self.set.is_multiple_of(SETS_PER_BLOCK) || self.offset() != 0 {
            return true;
        }
        let (distance, last_shared_way) = (self.distance_back(self.set), self.last_shared_way());
        // SAFETY: `self.set` is a set of the cache, and the start of the previous range lies before
        // it.
        let (first, own) =
            unsafe { (self.cache.groups_at(self.set - distance), self.cache.groups_at(self.set)) };
        let mut differences = V::splat(0);
        for ((first, own), shared) in first.iter().zip(own).zip(ways_up_to(last_shared_way)) {
            differences = differences
                .or(successors::<V>(first, distance).xor(V::load(own)).and(V::from_group(*shared)));
        }
        let (is_alike, starts) = (!differences.has_any(u32::MAX), self.starts.load(Relaxed));
        if is_alike {
            self.starts.store(starts & !(1 << (self.set % SETS_PER_BLOCK)), Relaxed);
        } else if needed_way < last_shared_way && starts.count_ones() > MAX_EXPECTED_RANGES {
            self.dissolve::<V>(needed_way);
        }
        is_alike
    }
}

/// Returns the entries that are `lines` lines after those of a group. Empty ways stay empty.
#[inline(always)]
fn successors<V: Simd>(group: &[AtomicU32; LANES], lines: usize) -> V {
    let entries = V::load(group);
    entries.add(V::splat(lines as u32 * NEXT_LINE).and_not(entries.equals(V::splat(EMPTY))))
}
