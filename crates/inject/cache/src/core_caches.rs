//! The cache hierarchy as one core sees it, and the policies that move lines between its levels:
//! fetches, write-backs, victim caches and flushes.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::access_type::AccessType;
use crate::cache::{Cache, Lookup};
use crate::entry::{DIRTY, EMPTY, Entry, NEXT_LINE};
use crate::hierarchy::{Hierarchy, MAX_LEVELS, SETS_PER_BLOCK};
use crate::line_mapper::LineMapper;
use crate::search::{ScalarSearch, Search};
use crate::set_ranges::SetPosition;
use crate::simd::{Group, MAX_SIMD_WAYS};
use crate::traffic::Observer;
use crate::way_major::WayMajorL1;

/// The caches of one core, both private and shared.
#[derive(Clone)]
pub struct Core<'a> {
    pub(crate) caches: [Cache<'a>; MAX_LEVELS],
    depth: usize,
    /// A power of two that divides the number of sets of every level, or 1 if there is no L2. This
    /// many consecutive lines, and the lines that they evict, never share a set.
    pub(crate) max_run_lines: u32,
    pub(crate) lines: LineMapper,
}

impl<'a> Core<'a> {
    /// `entries` returns the memory for the level with a given index. That must have
    /// [`Hierarchy::words`] words, which are zero in an empty cache.
    pub fn new(hierarchy: &Hierarchy, mut entries: impl FnMut(usize) -> &'a [AtomicU32]) -> Self {
        let (mut caches, depth) = ([Cache::ABSENT; MAX_LEVELS], hierarchy.levels().len());
        for (index, cache) in caches[..depth].iter_mut().enumerate() {
            *cache = Cache::new(hierarchy, index, entries(index));
        }
        let shared_bits = (0..depth).map(|index| hierarchy.sets(index).trailing_zeros()).min();
        Self {
            caches,
            depth,
            max_run_lines: 1
                << shared_bits.filter(|_| depth > 1).unwrap_or(0).min(SETS_PER_BLOCK.ilog2()),
            lines: LineMapper::new(hierarchy.line_bytes(), 0),
        }
    }

    /// Keeps this core's lines apart from those at the same addresses in another process.
    pub fn set_address_space(&mut self, number: u32) {
        self.lines = LineMapper::new(self.lines.bytes() as u32, number);
    }

    /// Simulates one access of at least one byte. For millions of them, [`Self::simulate`] is
    /// faster.
    #[inline]
    pub fn access(
        &self,
        address: u64,
        bytes: u64,
        access_type: AccessType,
        observer: &mut impl Observer,
    ) {
        if !access_type.is_plain() {
            return self.special_access(address, bytes, access_type, observer);
        }
        for line in 0..self.lines.touched(address, bytes) {
            let entry = self.lines.entry(address.wrapping_add(line << self.lines.shift));
            self.touch_l1(entry | Entry::from(access_type != AccessType::Load), observer);
        }
    }

    /// Whether L1 can be simulated with SIMD code, ahead of the other levels. A victim L2 prevents
    /// that, because it hands dirty lines back to L1.
    pub(crate) fn may_defer_misses(&self) -> bool {
        self.caches[0].ways() <= MAX_SIMD_WAYS && !self.caches[1].victim
    }

    /// Whether the caches have the common policies, and the sets of L2 and L3 are this many groups
    /// wide.
    #[inline(always)]
    pub(crate) fn has_shape(&self, groups: [usize; 2]) -> bool {
        let [l1, l2, l3] = &self.caches;
        (l1.write_allocate && !l2.victim && l2.index_mask.is_some())
            && (l2.has_shape(groups[0]) && l3.has_shape(groups[1]))
    }

    /// Returns a copy in which [the shape](Self::has_shape) is a compile-time constant, and which
    /// no store to a set can alias.
    #[inline(always)]
    pub(crate) fn specialised(&self, groups: [usize; 2]) -> Self {
        assert!(self.has_shape(groups));
        let [mut l1, l2, l3] = self.caches;
        let (mut l2, l3) = (l2.specialised(groups[0]), l3.specialised(groups[1]));
        (l1.write_allocate, l2.victim) = (true, false);
        l2.index_mask = Some(l2.index_mask.unwrap_or(0));
        Self { caches: [l1, l2, l3], depth: MAX_LEVELS, ..*self }
    }

    /// Whether L1 can also be kept in the way-major or the timestamp layout.
    pub(crate) fn may_copy_l1(&self) -> bool {
        self.may_defer_misses() && WayMajorL1::fits(&self.caches[0])
    }

    /// Whether a store that misses loads its line as a load would.
    pub(crate) fn always_allocates(&self) -> bool {
        self.caches.iter().all(|cache| cache.write_allocate)
    }

    #[inline(always)]
    pub(crate) fn touch_l1(&self, entry: Entry, observer: &mut impl Observer) {
        if let Lookup::Miss(evicted_entry) = self.caches[0].touch(entry) {
            self.handle_l1_miss(entry, evicted_entry, observer);
        }
    }

    /// Handles a line that has just replaced `evicted_entry` in L1.
    #[inline(never)]
    pub(crate) fn handle_l1_miss(
        &self,
        entry: Entry,
        evicted_entry: Entry,
        observer: &mut impl Observer,
    ) {
        if entry & DIRTY == 0 || self.caches[0].write_allocate {
            observer.loaded(0, 1);
            self.fetch_into_l1(ScalarSearch, entry, observer);
        }
        self.evict_from_l1(evicted_entry, observer);
    }

    /// Prefetches the simulated L3 sets that a fetch may need, because they do not fit in the
    /// host's own caches.
    #[inline(always)]
    pub(crate) fn prefetch_l3_sets(&self, entry: Entry) {
        if let ([_, l2, l3], MAX_LEVELS) = (&self.caches, self.depth) {
            l3.prefetch(entry);
            l3.prefetch(l2.lru(entry));
        }
    }

    /// Fetches a line that has missed L1 through the outer levels.
    #[inline(always)]
    pub(crate) fn fetch_into_l1(
        &self,
        search: impl Search,
        entry: Entry,
        observer: &mut impl Observer,
    ) {
        // The levels are unrolled by hand, so that the compiler specialises each.
        const { assert!(MAX_LEVELS == 3) };
        let (mut level, mut displaced) = (1, [EMPTY; MAX_LEVELS]);
        if self.misses_in(search, 1, entry, &mut displaced[1]) {
            observer.loaded(1, search.lines());
            level = 2;
            if self.misses_in(search, 2, entry, &mut displaced[2]) {
                observer.loaded(2, search.lines());
                level = 3;
            }
            self.evict(search, 2, displaced[2], observer);
        }
        self.evict(search, 1, displaced[1], observer);
        observer.served(entry >> 1, search.lines(), level);
    }

    /// Looks a line up in a level, and returns whether the next level has to supply it.
    #[inline(always)]
    fn misses_in(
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
            let Lookup::Miss(evicted_entry) = search.touch(cache, line) else { return false };
            *displaced = evicted_entry;
        } else if let Some(way) = search.find(cache, line) {
            // The line stays for other cores that read it, but it ages as if it had left.
            if way.load(Relaxed) & DIRTY != 0 {
                way.store(line, Relaxed);
                // The nearest level that has allocated the line now owes its write-back.
                if level == 1 || self.caches[1].victim {
                    self.caches[0].mark_mru_dirty(line);
                } else {
                    self.caches[1].mark_mru_dirty(line);
                }
            }
            return false;
        }
        entry & DIRTY == 0 || cache.write_allocate
    }

    #[inline(always)]
    fn evict(
        &self,
        search: impl Search,
        level: usize,
        evicted_entry: Entry,
        observer: &mut impl Observer,
    ) {
        if self.is_written_out(level, evicted_entry) {
            observer.evicted(level, search.lines());
            self.write_back(search, level + 1, evicted_entry, observer);
        }
    }

    #[inline(always)]
    fn evict_from_l1(&self, evicted_entry: Entry, observer: &mut impl Observer) {
        if self.is_written_out(0, evicted_entry) {
            observer.evicted(0, 1);
            self.write_back(ScalarSearch, 1, evicted_entry, observer);
        }
    }

    /// Whether a line that is evicted from this level moves to the next one.
    #[inline(always)]
    fn is_written_out(&self, level: usize, evicted_entry: Entry) -> bool {
        evicted_entry & DIRTY != 0
            || evicted_entry != EMPTY && level + 1 < self.depth && self.caches[level + 1].victim
    }

    /// Writes a line that the level above has evicted into `level`.
    #[inline(always)]
    pub(crate) fn write_back(
        &self,
        search: impl Search,
        level: usize,
        mut entry: Entry,
        observer: &mut impl Observer,
    ) {
        // The levels are unrolled by hand, so that the compiler specialises each.
        if level == 1 && !self.insert_evicted(search, 1, &mut entry, observer) {
            return;
        }
        if level <= 2 {
            self.insert_evicted(search, 2, &mut entry, observer);
        }
    }

    /// Inserts an evicted line into a level. Returns true if that evicts another line which must
    /// move on, and leaves that line in `entry`.
    #[inline(always)]
    fn insert_evicted(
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
        // A write-back does not change the LRU order.
        if !cache.victim
            && let Some(way) = search.find(cache, *entry)
        {
            way.store(*entry, Relaxed);
            return false;
        }
        match search.touch(cache, *entry) {
            Lookup::Miss(evicted_entry) if self.is_written_out(level, evicted_entry) => {
                *entry = evicted_entry
            }
            _ => return false,
        }
        observer.evicted(level, search.lines());
        true
    }

    #[inline(never)]
    fn special_access(
        &self,
        address: u64,
        bytes: u64,
        access_type: AccessType,
        observer: &mut impl Observer,
    ) {
        let line = 1 << self.lines.shift;
        if access_type == AccessType::NonTemporalStore {
            observer.streamed(bytes);
        }
        let (mut address, mut left) = (address, bytes);
        while left != 0 {
            let (entry, offset) = (self.lines.entry(address), address & (line - 1));
            let part = left.min(line - offset);
            match access_type {
                AccessType::Fill if part == line => {
                    if let Lookup::Miss(evicted_entry) = self.caches[0].touch(entry | DIRTY) {
                        self.evict_from_l1(evicted_entry, observer);
                    }
                }
                AccessType::NonTemporalStore if offset == 0 => _ = self.remove(entry),
                AccessType::NonTemporalStore => {}
                AccessType::Flush => self.flush(entry, observer),
                _ => self.touch_l1(entry | DIRTY, observer),
            }
            (address, left) = (address.wrapping_add(part), left - part);
        }
    }

    /// Invalidates a line in every level, and returns the first level in which it was dirty.
    fn remove(&self, entry: Entry) -> Option<usize> {
        let was_dirty = |&level: &usize| {
            let cache = &self.caches[level];
            if level != 0 {
                // Most lines are absent, and then their set range need not be split.
                let position = SetPosition::of(cache, entry);
                let first = entry.wrapping_sub(position.offset() as u32 * NEXT_LINE);
                if cache.find(first).or_else(|| cache.find(entry)).is_none() {
                    return false;
                }
                position.isolate::<Group>();
            }
            cache.remove(entry).is_some_and(|removed| removed & DIRTY != 0)
        };
        (0..self.depth).filter(was_dirty).min()
    }

    fn flush(&self, entry: Entry, observer: &mut impl Observer) {
        for level in self.remove(entry).unwrap_or(self.depth)..self.depth {
            observer.evicted(level, 1);
        }
    }
}
