//! The caches that one core sees, and how lines move between them.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, DIRTY, EMPTY, Entry, Touched};
use crate::first::{First, consecutive};
use crate::lanes::{GROUP, Lanes};
use crate::{Hierarchy, MAX_LEVELS, Observer};

/// Under sampling, the levels beyond L1 simulate one set in this many.
pub const SAMPLING: u64 = 16;

/// Address spaces differ in these bits of an entry, which lie above every set's index.
const SPACE_BITS: u32 = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Load,
    Store,
    /// Reads and writes the same bytes.
    Modify,
    /// A string instruction's store, which claims whole lines without loading them.
    Fill,
    /// A non-temporal store.
    Stream,
    /// Writes the line to memory if it is dirty, and drops it.
    Flush,
}

impl Intent {
    /// An ordinary load or store.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Modify)
    }
}

/// How addresses become entries.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub shift: u32,
    /// Added to each entry. It also keeps address 0 from looking like an empty way.
    space: Entry,
}

impl Lines {
    #[inline(always)]
    pub fn entry(self, address: u64) -> Entry {
        (((address >> self.shift) as u32) << 1).wrapping_add(self.space)
    }
}

#[derive(Clone)]
pub struct Core<'a> {
    pub(crate) first: First<'a>,
    /// Of the first, only the shape and the policy are used.
    pub(crate) caches: [Cache<'a>; MAX_LEVELS],
    depth: usize,
    pub(crate) lines: Lines,
    /// The bits of a line's number that are part of the set's index in every level beyond L1.
    common_index: u32,
    /// The part of those that picks the sampled sets; 0 without sampling.
    sampled_bits: u32,
    weight: u64,
}

impl<'a> Core<'a> {
    /// `entries` gives [`Hierarchy::lines`] words for the level with an index, at first zeros.
    pub fn new(hierarchy: &Hierarchy, mut entries: impl FnMut(usize) -> &'a [AtomicU32]) -> Self {
        let (mut caches, depth) = ([Cache::ABSENT; MAX_LEVELS], hierarchy.levels().len());
        for (index, &level) in hierarchy.levels().iter().enumerate() {
            caches[index] = Cache::new(level, hierarchy.sets(index), entries(index));
        }
        let index_bits = (1..depth).map(|index| hierarchy.sets(index).trailing_zeros()).min();
        Self {
            first: First::new(hierarchy.sets(0), caches[0].ways(), entries(0)),
            caches,
            depth,
            lines: Lines { shift: hierarchy.line_bytes().trailing_zeros(), space: 1 << 31 },
            common_index: (1 << index_bits.unwrap_or(0).min(12)) - 1,
            sampled_bits: 0,
            weight: 1,
        }
    }

    /// Keeps this core's lines apart from those at the same addresses in another process.
    pub fn set_address_space(&mut self, number: u32) {
        self.lines.space = (1u32 << 31).wrapping_add(number << (32 - SPACE_BITS));
    }

    /// From here on, simulates one in [`SAMPLING`] of the sets beyond L1, and scales their traffic
    /// up. Those sets see all that they would have seen. Cores that share a cache must all do
    /// this. False, and no change, if the caches have too few sets.
    pub fn sample_sets(&mut self) -> bool {
        if self.common_index >= 255 {
            (self.sampled_bits, self.weight) = (self.common_index, SAMPLING);
        }
        self.weight != 1
    }

    /// Folding the index picks evenly from a run with a power-of-two stride too.
    #[inline(always)]
    fn is_sampled(&self, entry: Entry) -> bool {
        let index = entry >> 1 & self.sampled_bits;
        (index ^ index >> 4 ^ index >> 8) & (SAMPLING as u32 - 1) == 0
    }

    /// For a line that has just taken the place of `old` in L1.
    #[inline(always)]
    pub(crate) fn miss_first(&self, entry: Entry, old: Entry, observer: &mut impl Observer) {
        if entry & DIRTY == 0 || self.caches[0].write_allocate {
            observer.loaded(0, 1);
            if self.is_sampled(entry) {
                self.fetch_into_first(entry, observer);
            }
        }
        self.evict_from_first(old, observer);
    }

    /// [`Self::is_sampled`], with a bit for each lane.
    #[inline(always)]
    fn sampled_lanes<L: Lanes>(&self, entries: L) -> u32 {
        let index = entries.shifted_down(1).and(L::all(self.sampled_bits));
        let folded = index.xor(index.shifted_down(4)).xor(index.shifted_down(8));
        folded.and(L::all(SAMPLING as u32 - 1)).equals(L::all(0)).bits()
    }

    /// [`Self::miss_first`] for the lanes `missed` of the group that begins with `first`.
    #[inline(always)]
    pub(crate) fn miss_group<L: Lanes>(
        &self,
        first: Entry,
        missed: u32,
        old: L,
        observer: &mut impl Observer,
    ) {
        let each = |mut bits: u32| {
            core::iter::from_fn(move || {
                let lane = (bits != 0).then(|| bits.trailing_zeros());
                bits &= bits.wrapping_sub(1);
                lane
            })
        };
        let kept_back = match self.depth > 1 && self.caches[1].victim {
            true => old.equals(L::all(EMPTY)),
            false => old.and(L::all(DIRTY)).equals(L::all(0)),
        };
        let passed_on = missed & !kept_back.bits();
        let (accepted, old) = (passed_on & self.sampled_lanes(old), old.group());
        if first & DIRTY == 0 || self.caches[0].write_allocate {
            observer.loaded(0, missed.count_ones().into());
            for lane in each(missed & self.sampled_lanes(consecutive::<L>(first))) {
                self.fetch_into_first(first.wrapping_add(2 * lane), observer);
            }
        }
        observer.evicted(0, passed_on.count_ones().into());
        each(accepted).for_each(|lane| self.accept(1, old[lane as usize % GROUP], observer));
    }

    #[inline(never)]
    fn fetch_into_first(&self, entry: Entry, observer: &mut impl Observer) {
        let (level, dirty) = self.fetch(1, entry & !DIRTY, entry & DIRTY != 0, observer);
        if dirty != 0 {
            self.first.newest(entry).store(entry | dirty, Relaxed);
        }
        observer.served(entry >> 1, level, self.weight);
    }

    #[inline(always)]
    fn evict_from_first(&self, old: Entry, observer: &mut impl Observer) {
        if self.passes_on(0, old) {
            observer.evicted(0, 1);
            if self.is_sampled(old) {
                self.accept(1, old, observer);
            }
        }
    }

    /// Whether a line that leaves this level moves to the next.
    #[inline(always)]
    fn passes_on(&self, level: usize, old: Entry) -> bool {
        old & DIRTY != 0 || old != EMPTY && level + 1 < self.depth && self.caches[level + 1].victim
    }

    /// Gives the level that had the line, and [`DIRTY`] if the caller now owes its write-back.
    fn fetch(
        &self,
        level: usize,
        entry: Entry,
        is_store: bool,
        observer: &mut impl Observer,
    ) -> (usize, Entry) {
        let Some(cache) = self.caches[..self.depth].get(level) else { return (level, 0) };
        let old = match cache.victim {
            // The line stays, for other cores that read it, but ages as if it had left.
            true => match cache.find(entry) {
                Some(way) => {
                    let found = way.load(Relaxed);
                    if found & DIRTY != 0 {
                        way.store(entry, Relaxed);
                    }
                    return (level, found & DIRTY);
                }
                None => EMPTY,
            },
            false => match cache.touch(entry) {
                Touched::Hit => return (level, 0),
                Touched::Miss(old) => old,
            },
        };
        let (mut found_in, mut dirty) = (level, 0);
        if !is_store || cache.write_allocate {
            observer.loaded(level, self.weight);
            (found_in, dirty) = self.fetch(level + 1, entry, is_store, observer);
        }
        if dirty != 0 && !cache.victim {
            cache.find(entry).inspect(|way| way.store(entry | DIRTY, Relaxed));
            dirty = 0;
        }
        self.evict(level, old, observer);
        (found_in, dirty)
    }

    #[inline(always)]
    fn evict(&self, level: usize, old: Entry, observer: &mut impl Observer) {
        if self.passes_on(level, old) {
            observer.evicted(level, self.weight);
            self.accept(level + 1, old, observer);
        }
    }

    /// Takes in what the level above has evicted.
    fn accept(&self, level: usize, entry: Entry, observer: &mut impl Observer) {
        let Some(cache) = self.caches[..self.depth].get(level) else { return };
        // A write-back is not a use.
        if !cache.victim
            && let Some(way) = cache.find(entry)
        {
            return way.store(entry, Relaxed);
        }
        if let Touched::Miss(old) = cache.touch(entry) {
            self.evict(level, old, observer);
        }
    }

    #[inline(never)]
    pub(crate) fn unusual_access(
        &self,
        address: u64,
        bytes: u64,
        intent: Intent,
        observer: &mut impl Observer,
    ) {
        let line = 1 << self.lines.shift;
        if intent == Intent::Stream {
            observer.streamed(bytes);
        }
        let (mut address, mut left) = (address, bytes);
        while left != 0 {
            let (entry, offset) = (self.lines.entry(address), address & (line - 1));
            let part = left.min(line - offset);
            match intent {
                Intent::Fill if part == line => {
                    if let Touched::Miss(old) = self.first.touch(entry | DIRTY) {
                        self.evict_from_first(old, observer);
                    }
                }
                Intent::Stream if offset == 0 => _ = self.remove(entry),
                Intent::Stream => {}
                Intent::Flush => self.flush(entry, observer),
                _ => self.port().load_or_store(address, part, true, observer),
            }
            (address, left) = (address.wrapping_add(part), left - part);
        }
    }

    /// Drops a line from every level, and gives the first in which it was dirty.
    fn remove(&self, entry: Entry) -> Option<usize> {
        let simulated = if self.is_sampled(entry) { self.depth } else { 1 };
        let was_dirty = |&level: &usize| {
            let old = if level == 0 {
                self.first.remove(entry)
            } else {
                self.caches[level].remove(entry)
            };
            old.is_some_and(|old| old & DIRTY != 0)
        };
        (0..simulated).filter(was_dirty).min()
    }

    fn flush(&self, entry: Entry, observer: &mut impl Observer) {
        for level in self.remove(entry).unwrap_or(self.depth)..self.depth {
            match level {
                0 => observer.evicted(0, 1),
                _ if self.is_sampled(entry) => observer.evicted(level, self.weight),
                _ => {}
            }
        }
    }
}
