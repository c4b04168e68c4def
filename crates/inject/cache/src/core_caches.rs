//! The caches that one core sees, and how lines move between them.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{Cache, DIRTY, EMPTY, Entry, NEXT_LINE, Touched};
use crate::lanes::Group;
use crate::lines::Lines;
use crate::search::{Search, WayByWay};
use crate::stretches::{BLOCK, Position};
use crate::{Hierarchy, MAX_LEVELS, Observer};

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

#[derive(Clone)]
pub struct Core<'a> {
    pub(crate) caches: [Cache<'a>; MAX_LEVELS],
    depth: usize,
    /// A power of two that divides the sets of each level. So many consecutive lines, and all that
    /// they displace, never meet in a set. It is 1 if there is no L2.
    pub(crate) longest_run: u32,
    pub(crate) lines: Lines,
}

impl<'a> Core<'a> {
    /// `entries` gives [`Hierarchy::words`] for the level with an index, at first zeros.
    pub fn new(hierarchy: &Hierarchy, mut entries: impl FnMut(usize) -> &'a [AtomicU32]) -> Self {
        let (mut caches, depth) = ([Cache::ABSENT; MAX_LEVELS], hierarchy.levels().len());
        for (index, cache) in caches[..depth].iter_mut().enumerate() {
            *cache = Cache::new(hierarchy, index, entries(index));
        }
        let shared_bits = (0..depth).map(|index| hierarchy.sets(index).trailing_zeros()).min();
        Self {
            caches,
            depth,
            longest_run: 1 << shared_bits.filter(|_| depth > 1).unwrap_or(0).min(BLOCK.ilog2()),
            lines: Lines::new(hierarchy.line_bytes(), 0),
        }
    }

    /// Keeps this core's lines apart from those at the same addresses in another process.
    pub fn set_address_space(&mut self, number: u32) {
        self.lines = Lines::new(self.lines.bytes() as u32, number);
    }

    /// One access of at least one byte. For millions of them, [`Self::work`] is faster.
    #[inline]
    pub fn access(&self, address: u64, bytes: u64, intent: Intent, observer: &mut impl Observer) {
        if !intent.is_plain() {
            return self.unusual_access(address, bytes, intent, observer);
        }
        for line in 0..self.lines.touched(address, bytes) {
            let entry = self.lines.entry(address.wrapping_add(line << self.lines.shift));
            self.touch_first(entry | Entry::from(intent != Intent::Load), observer);
        }
    }

    /// Whether L1 can be simulated with vectors, ahead of the other levels. A victim L2 hands dirty
    /// lines up, and so changes it.
    pub(crate) fn may_defer_misses(&self) -> bool {
        self.caches[0].ways() <= crate::queue::MOST_WAYS && !self.caches[1].victim
    }

    /// Whether the caches have the usual policies, and sets of so many groups in L2 and L3.
    #[inline(always)]
    pub(crate) fn has_shape(&self, groups: [usize; 2]) -> bool {
        let [first, second, third] = &self.caches;
        (first.write_allocate && !second.victim && second.index_mask.is_some())
            && (second.has_shape(groups[0]) && third.has_shape(groups[1]))
    }

    /// A copy of which the compiler knows that it [has this shape](Self::has_shape), and that no
    /// store to a set changes it.
    #[inline(always)]
    pub(crate) fn of_shape(&self, groups: [usize; 2]) -> Self {
        assert!(self.has_shape(groups));
        let [mut first, second, third] = self.caches;
        let (mut second, third) = (second.of_shape(groups[0]), third.of_shape(groups[1]));
        (first.write_allocate, second.victim) = (true, false);
        second.index_mask = Some(second.index_mask.unwrap_or(0));
        Self { caches: [first, second, third], depth: MAX_LEVELS, ..*self }
    }

    /// Whether L1 can also be kept by way, or with stamps.
    pub(crate) fn may_copy_first(&self) -> bool {
        self.may_defer_misses() && crate::by_way::ByWay::fits(&self.caches[0])
    }

    /// Whether a store that misses loads its line as a load would.
    pub(crate) fn always_allocates(&self) -> bool {
        self.caches.iter().all(|cache| cache.write_allocate)
    }

    #[inline(always)]
    pub(crate) fn touch_first(&self, entry: Entry, observer: &mut impl Observer) {
        if let Touched::Miss(old) = self.caches[0].touch(entry) {
            self.miss_first(entry, old, observer);
        }
    }

    /// For a line that has just taken the place of `old` in L1.
    #[inline(never)]
    pub(crate) fn miss_first(&self, entry: Entry, old: Entry, observer: &mut impl Observer) {
        if entry & DIRTY == 0 || self.caches[0].write_allocate {
            observer.loaded(0, 1);
            self.fetch_into_first(WayByWay, entry, observer);
        }
        self.evict_from_first(old, observer);
    }

    /// L3's sets outgrow the processor's own caches. So it is told early of those that a fetch may need.
    #[inline(always)]
    pub(crate) fn prepare_fetch(&self, entry: Entry) {
        if let ([_, second, third], MAX_LEVELS) = (&self.caches, self.depth) {
            third.prefetch(entry);
            third.prefetch(second.oldest(entry));
        }
    }

    /// Takes a line that has missed L1 through the further levels.
    #[inline(always)]
    pub(crate) fn fetch_into_first(
        &self,
        search: impl Search,
        entry: Entry,
        observer: &mut impl Observer,
    ) {
        // Level by level, for the compiler.
        const { assert!(MAX_LEVELS == 3) };
        let (mut level, mut displaced) = (1, [EMPTY; MAX_LEVELS]);
        if self.lacks(search, 1, entry, &mut displaced[1]) {
            observer.loaded(1, search.lines());
            level = 2;
            if self.lacks(search, 2, entry, &mut displaced[2]) {
                observer.loaded(2, search.lines());
                level = 3;
            }
            self.evict(search, 2, displaced[2], observer);
        }
        self.evict(search, 1, displaced[1], observer);
        observer.served(entry >> 1, search.lines(), level);
    }

    /// Asks a level for a line, and gives whether it has to ask the next.
    #[inline(always)]
    fn lacks(
        &self,
        search: impl Search,
        level: usize,
        entry: Entry,
        displaced: &mut Entry,
    ) -> bool {
        let (cache, line) = (&self.caches[level], entry & !DIRTY);
        if level >= self.depth {
            return false;
        } else if !cache.victim {
            let Touched::Miss(old) = search.touch(cache, line) else { return false };
            *displaced = old;
        } else if let Some(way) = search.find(cache, line) {
            // The line stays, for other cores that read it, but ages as if it had left.
            if way.load(Relaxed) & DIRTY != 0 {
                way.store(line, Relaxed);
                // The nearest level that has taken it in now owes its write-back.
                if level == 1 || self.caches[1].victim {
                    self.caches[0].dirty_newest(line);
                } else {
                    self.caches[1].dirty_newest(line);
                }
            }
            return false;
        }
        entry & DIRTY == 0 || cache.write_allocate
    }

    #[inline(always)]
    fn evict(&self, search: impl Search, level: usize, old: Entry, observer: &mut impl Observer) {
        if self.passes_on(level, old) {
            observer.evicted(level, search.lines());
            self.accept(search, level + 1, old, observer);
        }
    }

    #[inline(always)]
    fn evict_from_first(&self, old: Entry, observer: &mut impl Observer) {
        if self.passes_on(0, old) {
            observer.evicted(0, 1);
            self.accept(WayByWay, 1, old, observer);
        }
    }

    /// Whether a line that leaves this level moves to the next.
    #[inline(always)]
    fn passes_on(&self, level: usize, old: Entry) -> bool {
        old & DIRTY != 0 || old != EMPTY && level + 1 < self.depth && self.caches[level + 1].victim
    }

    /// Takes in what the level above has evicted.
    #[inline(always)]
    pub(crate) fn accept(
        &self,
        search: impl Search,
        level: usize,
        mut entry: Entry,
        observer: &mut impl Observer,
    ) {
        // Level by level, for the compiler.
        if level == 1 && !self.displaces(search, 1, &mut entry, observer) {
            return;
        }
        if level <= 2 {
            self.displaces(search, 2, &mut entry, observer);
        }
    }

    /// Puts an evicted line into a level. True if another moves on in its place.
    #[inline(always)]
    fn displaces(
        &self,
        search: impl Search,
        level: usize,
        entry: &mut Entry,
        observer: &mut impl Observer,
    ) -> bool {
        let cache = &self.caches[level];
        if level >= self.depth {
            return false;
        }
        // A write-back is not a use.
        if !cache.victim
            && let Some(way) = search.find(cache, *entry)
        {
            way.store(*entry, Relaxed);
            return false;
        }
        match search.touch(cache, *entry) {
            Touched::Miss(old) if self.passes_on(level, old) => *entry = old,
            _ => return false,
        }
        observer.evicted(level, search.lines());
        true
    }

    #[inline(never)]
    fn unusual_access(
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
                    if let Touched::Miss(old) = self.caches[0].touch(entry | DIRTY) {
                        self.evict_from_first(old, observer);
                    }
                }
                Intent::Stream if offset == 0 => _ = self.remove(entry),
                Intent::Stream => {}
                Intent::Flush => self.flush(entry, observer),
                _ => self.touch_first(entry | DIRTY, observer),
            }
            (address, left) = (address.wrapping_add(part), left - part);
        }
    }

    /// Drops a line from every level, and gives the first in which it was dirty.
    fn remove(&self, entry: Entry) -> Option<usize> {
        let was_dirty = |&level: &usize| {
            let cache = &self.caches[level];
            if level != 0 {
                // Most lines are absent, and then their stretch can stay whole.
                let position = Position::of(cache, entry);
                let first = entry.wrapping_sub(position.offset() as u32 * NEXT_LINE);
                if cache.find(first).or_else(|| cache.find(entry)).is_none() {
                    return false;
                }
                position.isolate::<Group>();
            }
            cache.remove(entry).is_some_and(|old| old & DIRTY != 0)
        };
        (0..self.depth).filter(was_dirty).min()
    }

    fn flush(&self, entry: Entry, observer: &mut impl Observer) {
        for level in self.remove(entry).unwrap_or(self.depth)..self.depth {
            observer.evicted(level, 1);
        }
    }
}
