//! Run-length encoding of the sets beyond L1.
//!
//! Streams leave neighbouring sets alike: each holds the successors of the lines in the set before
//! it. Of such a *stretch* only the first set is kept up to date, and a bit marks where it starts.
//! A run of consecutive lines does the same to all of its sets, and so costs as much as one line.
//!
//! A loop whose data fit never evicts the lines that earlier code has scattered. So the stretches of
//! a block may share only their newest ways, and each set then keeps the older ones itself.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, EMPTY, Entry, NEXT_LINE};
use crate::lanes::{GROUP, Lanes};
use crate::search::ways_up_to;

/// The sets that one word has a bit for. The first of them always starts a stretch.
pub const BLOCK: usize = u32::BITS as usize;

/// The ends of streams cut a block into at most so many. With more, its older ways are the likely cause.
const FEW_STRETCHES: u32 = 4;

/// A block's state: the bits of the starts, and how many of the oldest ways are not shared.
pub type BlockState = [AtomicU32; 2];

/// A line's set, and the stretches around it.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    cache: Cache<'a>,
    set: usize,
    starts: &'a AtomicU32,
    own_ways: &'a AtomicU32,
}

impl<'a> Position<'a> {
    #[inline(always)]
    pub fn of(cache: &Cache<'a>, entry: Entry) -> Self {
        let [starts, own_ways] = cache.block_state(entry);
        Self { cache: *cache, set: cache.index(entry), starts, own_ways }
    }

    /// With a bit for the start of the next block.
    #[inline(always)]
    fn starts(&self) -> u64 {
        u64::from(self.starts.load(Relaxed)) | 1 | 1 << BLOCK
    }

    #[inline(always)]
    fn last_shared_way(&self) -> usize {
        (self.cache.ways() - 1).saturating_sub(self.own_ways.load(Relaxed) as usize)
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
            crate::cold_path();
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
        let (distance, shared) = (self.distance_back(set), ways_up_to(self.last_shared_way()));
        // SAFETY: the cache has this set, and so the earlier one.
        let (first, own) =
            unsafe { (self.cache.groups_at(set - distance), self.cache.groups_at(set)) };
        for ((first, own), shared) in first.iter().zip(own).zip(shared) {
            L::read(own).replaced(successors(first, distance), L::of(*shared)).write(own);
        }
        self.starts.store(self.starts.load(Relaxed) | 1 << bit, Relaxed);
    }

    /// Makes the block's stretches share the ways up to this one at least.
    #[inline(always)]
    pub fn share_up_to<L: Lanes>(&self, way: usize) {
        if way > self.last_shared_way() {
            self.dissolve::<L>(way);
        }
    }

    /// Makes each set of the block a stretch by itself, after which they may share other ways.
    #[inline(always)]
    fn dissolve<L: Lanes>(&self, last_shared_way: usize) {
        crate::cold_path();
        let first = Self { set: self.set - self.set % BLOCK, ..*self };
        for ahead in 1..BLOCK {
            first.split::<L>(ahead);
        }
        self.own_ways.store((self.cache.ways() - 1 - last_shared_way) as u32, Relaxed);
    }

    /// Joins the stretch that starts here to the one before it. False if they differ. `needed_way` is
    /// the oldest that a run has just looked at.
    #[inline(always)]
    pub fn join<L: Lanes>(&self, needed_way: usize) -> bool {
        // Two lines may have met the same set, which is then joined already.
        if self.set.is_multiple_of(BLOCK) || self.offset() != 0 {
            return true;
        }
        let (distance, last_shared_way) = (self.distance_back(self.set), self.last_shared_way());
        // SAFETY: as above.
        let (first, own) =
            unsafe { (self.cache.groups_at(self.set - distance), self.cache.groups_at(self.set)) };
        let mut differences = L::all(0);
        for ((first, own), shared) in first.iter().zip(own).zip(ways_up_to(last_shared_way)) {
            differences = differences
                .or(successors::<L>(first, distance).xor(L::read(own)).and(L::of(*shared)));
        }
        let (is_alike, starts) = (!differences.has_any(u32::MAX), self.starts.load(Relaxed));
        if is_alike {
            self.starts.store(starts & !(1 << (self.set % BLOCK)), Relaxed);
        } else if needed_way < last_shared_way && starts.count_ones() > FEW_STRETCHES {
            self.dissolve::<L>(needed_way);
        }
        is_alike
    }
}

/// The entries of the lines that come so many after those of a group. Empty ways stay empty.
#[inline(always)]
fn successors<L: Lanes>(group: &[AtomicU32; GROUP], lines: usize) -> L {
    let entries = L::read(group);
    entries.plus(L::all(lines as u32 * NEXT_LINE).without(entries.equals(L::all(EMPTY))))
}
