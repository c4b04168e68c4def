//! Which sets beyond L1 are simulated, and whether those speak for the rest.

use core::cell::Cell;

use crate::cache::Entry;
use crate::lanes::Lanes;

/// Under sampling, the levels beyond L1 simulate one set in this many.
pub const SAMPLING: u64 = 16;

/// The sample's estimate of the L1 misses may be off by one part in this many for ever, and beyond
/// that by so many lines. Misses at random addresses never get that far.
const TOLERATED_PART: i64 = 8;
const TOLERATED_LINES: i64 = 4096;
/// L1 misses between two looks at that.
const WINDOW: u32 = 256;

#[derive(Clone)]
pub struct Sample {
    /// The bits of a line's number that are part of the set's index in every level beyond L1.
    index_mask: u32,
    is_on: Cell<bool>,
    /// Since the last look: L1 misses, and those of them in the sample.
    recent: Cell<[u32; 2]>,
    /// By how many lines the estimate has run too high, and too low.
    errors: Cell<[i64; 2]>,
    pub was_crowded: Cell<bool>,
}

impl Sample {
    pub fn new(index_bits: u32) -> Self {
        let (is_on, recent, errors, was_crowded) = Default::default();
        Self { index_mask: (1 << index_bits.min(12)) - 1, is_on, recent, errors, was_crowded }
    }

    /// It stays off if there are too few sets.
    pub fn switch(&self, on: bool) {
        self.is_on.set(on && self.index_mask >= 255);
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.is_on.get()
    }

    /// The lines that a simulated one stands for.
    #[inline(always)]
    pub fn weight(&self) -> u64 {
        if self.is_on() { SAMPLING } else { 1 }
    }

    /// The bits in which a line's number differs from that of its neighbour in the sample. Folding
    /// the index picks evenly from a run with a small power-of-two stride too.
    #[inline(always)]
    pub fn distance(&self, line: u32) -> u32 {
        let index = line & self.index_mask;
        (index ^ index >> 4 ^ index >> 8) % SAMPLING as u32
    }

    #[inline(always)]
    pub fn holds(&self, entry: Entry) -> bool {
        self.distance(entry >> 1) == 0
    }

    /// The same, with a bit for each lane.
    #[inline(always)]
    pub fn holds_lanes<L: Lanes>(&self, entries: L) -> u32 {
        let index = entries.shifted_down(1).and(L::all(self.index_mask));
        let folded = index.xor(index.shifted_down(4)).xor(index.shifted_down(8));
        folded.lacks(SAMPLING as u32 - 1).bits()
    }

    #[inline(always)]
    pub fn simulates(&self, entry: Entry) -> bool {
        !self.is_on() || self.holds(entry)
    }

    /// Counts L1 misses. True if they crowd into some sets, so that the sample misleads.
    #[inline(always)]
    pub fn note(&self, misses: u32, in_sample: u32) -> bool {
        let [all, own] = self.recent.get();
        self.recent.set([all + misses, own + in_sample]);
        all + misses >= WINDOW && self.look()
    }

    #[cold]
    fn look(&self) -> bool {
        let [all, own] = self.recent.take().map(i64::from);
        let (error, [high, low]) = (own * SAMPLING as i64 - all, self.errors.get());
        let errors = [high + error, low - error].map(|sum| (sum - all / TOLERATED_PART).max(0));
        let is_crowded = errors.iter().any(|&sum| sum > TOLERATED_LINES);
        self.errors.set(if is_crowded { [0; 2] } else { errors });
        self.was_crowded.update(|was| was || is_crowded);
        is_crowded
    }
}
