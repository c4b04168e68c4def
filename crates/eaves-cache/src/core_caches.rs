//! The caches that one core sees, and how lines move between them.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, DIRTY, EMPTY, Entry, Touched, same_line, touch};
use crate::{Hierarchy, MAX_LEVELS, Observer};

/// Under sampling, the levels beyond L1 simulate one set in this many.
pub const SAMPLING: u64 = 8;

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

#[derive(Clone)]
pub struct Core<'a> {
    caches: [Cache<'a>; MAX_LEVELS],
    depth: usize,
    line_shift: u32,
    /// Added to each entry. It also keeps address 0 from looking like an empty way.
    space: Entry,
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
            caches,
            depth,
            line_shift: hierarchy.line_bytes().trailing_zeros(),
            space: 1 << 31,
            common_index: (1 << index_bits.unwrap_or(0).min(12)) - 1,
            sampled_bits: 0,
            weight: 1,
        }
    }

    /// Keeps this core's lines apart from those at the same addresses in another process.
    pub fn set_address_space(&mut self, number: u32) {
        self.space = (1u32 << 31).wrapping_add(number << (32 - SPACE_BITS));
    }

    /// From here on, simulates one in [`SAMPLING`] of the sets beyond L1, and scales their traffic
    /// up. Those sets see all that they would have seen. Cores that share a cache must all do
    /// this. False, and no change, if the caches have too few sets.
    pub fn sample_sets(&mut self) -> bool {
        if self.common_index >= 63 {
            (self.sampled_bits, self.weight) = (self.common_index, SAMPLING);
        }
        self.weight != 1
    }

    /// Folding the index picks evenly from a run with a power-of-two stride too.
    #[inline(always)]
    fn is_sampled(&self, entry: Entry) -> bool {
        let index = entry >> 1 & self.sampled_bits;
        let folded = index ^ index >> 6;
        (folded ^ folded >> 3) & (SAMPLING as u32 - 1) == 0
    }

    #[inline(always)]
    fn entry(&self, address: u64) -> Entry {
        (((address >> self.line_shift) as u32) << 1).wrapping_add(self.space)
    }

    /// `bytes` is not 0.
    #[inline(always)]
    pub fn access(&self, address: u64, bytes: u64, intent: Intent, observer: &mut impl Observer) {
        match intent {
            Intent::Load | Intent::Store | Intent::Modify => {
                self.load_or_store(address, bytes, intent != Intent::Load, observer);
            }
            _ => self.unusual_access(address, bytes, intent, observer),
        }
    }

    /// [`Self::access`] for a plain load or store.
    #[inline(always)]
    pub fn load_or_store(
        &self,
        address: u64,
        bytes: u64,
        writes: bool,
        observer: &mut impl Observer,
    ) {
        let last = self.entry(address.wrapping_add(bytes - 1)) | Entry::from(writes);
        let mut entry = self.entry(address) | Entry::from(writes);
        loop {
            // SAFETY: there is a first level, and a level has at least one way.
            let newest = unsafe { self.caches[0].masked_set(entry).get_unchecked(0) };
            let found = newest.load(Relaxed);
            if found | entry != found || !same_line(found, entry) {
                self.beyond_newest(entry, observer);
            }
            if entry == last {
                return;
            }
            entry = entry.wrapping_add(2);
        }
    }

    #[inline(never)]
    fn beyond_newest(&self, entry: Entry, observer: &mut impl Observer) {
        let set = self.caches[0].masked_set(entry);
        // The usual sizes get a loop that is unrolled.
        let touched = match set.len() {
            8 => touch(&set[..8], entry),
            12 => touch(&set[..12], entry),
            _ => touch(set, entry),
        };
        let Touched::Miss(old) = touched else { return };
        let is_store = entry & DIRTY != 0;
        if !is_store || self.caches[0].write_allocate {
            observer.loaded(0, 1);
            if self.is_sampled(entry) {
                let (level, dirty) = self.fetch(1, entry & !DIRTY, is_store, observer);
                set[0].store(entry | dirty, Relaxed);
                observer.served(entry >> 1, level, self.weight);
            }
        }
        self.evict_from_first(old, observer);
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
            false => match touch(cache.set(entry), entry) {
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
        if let Touched::Miss(old) = touch(cache.set(entry), entry) {
            self.evict(level, old, observer);
        }
    }

    #[inline(never)]
    fn unusual_access(
        &self,
        address: u64,
        bytes: u64,
        intent: Intent,
        observer: &mut impl Observer,
    ) {
        let line = 1 << self.line_shift;
        if intent == Intent::Stream {
            observer.streamed(bytes);
        }
        let (mut address, mut left) = (address, bytes);
        while left != 0 {
            let (entry, offset) = (self.entry(address), address & (line - 1));
            let part = left.min(line - offset);
            match intent {
                Intent::Fill if part == line => {
                    if let Touched::Miss(old) = touch(self.caches[0].set(entry), entry | DIRTY) {
                        self.evict_from_first(old, observer);
                    }
                }
                Intent::Stream if offset == 0 => _ = self.remove(entry),
                Intent::Stream => {}
                Intent::Flush => self.flush(entry, observer),
                _ => self.load_or_store(address, part, true, observer),
            }
            (address, left) = (address.wrapping_add(part), left - part);
        }
    }

    /// Drops a line from every level, and gives the first in which it was dirty.
    fn remove(&self, entry: Entry) -> Option<usize> {
        let simulated = if self.is_sampled(entry) { self.depth } else { 1 };
        let was_dirty =
            |&level: &usize| self.caches[level].remove(entry).is_some_and(|old| old & DIRTY != 0);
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
