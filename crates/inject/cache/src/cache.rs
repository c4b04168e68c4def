//! One instance of a cache level. Each set is a row of entries in LRU order, with the most recently
//! used (MRU) one first.
//!
//! Threads share an instance without locks. If two of them update the same or neighbouring sets at
//! the same instant, each set may lose or duplicate a line. That is rare and harmless.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::entry::{DIRTY, EMPTY, Entry, same_line};
use crate::hierarchy::{Hierarchy, SETS_PER_BLOCK};
use crate::simd::{Group, LANES};

/// The state of a block of sets: a bit for each set that starts a range, and the number of least
/// recently used ways that its ranges do not cover.
pub type BlockState = [AtomicU32; 2];

/// A view of one cache instance, whose memory belongs to the caller.
#[derive(Clone, Copy)]
pub struct Cache<'a> {
    entries: &'a [AtomicU32],
    /// The state of the [set ranges](crate::set_ranges). L1 does not use it.
    blocks: &'a [BlockState],
    ways: usize,
    /// The number of entries from one set to the next, including padding.
    pitch: usize,
    sets: u32,
    /// The mask that gives a line's set, if the number of sets is a power of two.
    pub index_mask: Option<u32>,
    pub write_allocate: bool,
    pub victim: bool,
}

/// The outcome of an access to a cache.
pub enum Lookup {
    Hit,
    /// A miss, with the entry that it evicted.
    Miss(Entry),
}

impl<'a> Cache<'a> {
    /// The placeholder for a level that the hierarchy lacks.
    pub const ABSENT: Self = Self {
        entries: &[],
        blocks: &[],
        ways: 0,
        pitch: 0,
        sets: 1,
        index_mask: None,
        write_allocate: true,
        victim: false,
    };

    pub fn new(hierarchy: &Hierarchy, index: usize, entries: &'a [AtomicU32]) -> Self {
        let (level, sets) = (hierarchy.levels()[index], hierarchy.sets(index));
        let (entries, blocks) =
            entries[..hierarchy.words(index)].split_at(sets * hierarchy.pitch(index));
        Self {
            entries,
            blocks: blocks.as_chunks().0,
            ways: level.ways as usize,
            pitch: hierarchy.pitch(index),
            sets: sets as u32,
            index_mask: sets.is_power_of_two().then_some(sets as u32 - 1),
            write_allocate: level.write_allocate,
            victim: level.victim,
        }
    }

    /// Whether the cache is write-allocate and its sets are this many groups wide.
    #[inline(always)]
    pub fn has_shape(&self, groups: usize) -> bool {
        self.pitch == groups * LANES && self.write_allocate
    }

    /// Returns a copy in which [the shape](Self::has_shape) is a compile-time constant.
    #[inline(always)]
    pub fn specialised(self, groups: usize) -> Self {
        assert!(self.has_shape(groups));
        Self { pitch: groups * LANES, write_allocate: true, ..self }
    }

    pub fn sets(&self) -> usize {
        self.sets as usize
    }

    /// The address of the first set.
    pub fn start(&self) -> *mut Entry {
        self.entries.as_ptr().cast_mut().cast()
    }

    /// Returns all sets of an L1, which are padded to whole groups and private to one thread.
    ///
    /// # Safety
    /// The cache must be an L1, and nothing else may use it while the reference lives.
    #[inline(always)]
    pub unsafe fn private_groups(&self) -> &'a mut [Group] {
        // SAFETY: the caller has exclusive use of the entries, and `pitch` is a multiple of
        // `LANES`.
        unsafe {
            core::slice::from_raw_parts_mut(self.start().cast(), self.sets() * self.pitch / LANES)
        }
    }

    pub fn ways(&self) -> usize {
        self.ways
    }

    #[inline(always)]
    pub fn index(&self, entry: Entry) -> usize {
        let line = entry >> 1;
        self.index_mask.map_or_else(|| line % self.sets.max(1), |mask| line & mask) as usize
    }

    #[inline(always)]
    fn set(&self, entry: Entry) -> &'a [AtomicU32] {
        &self.entries[self.index(entry) * self.pitch..][..self.ways]
    }

    /// Returns a line's set, including its padding.
    #[inline(always)]
    pub fn groups(&self, entry: Entry) -> &'a [[AtomicU32; LANES]] {
        // SAFETY: `index` returns a value below the number of sets.
        unsafe { self.groups_at(self.index(entry)) }
    }

    /// # Safety
    /// `index` must be below the number of sets.
    #[inline(always)]
    pub unsafe fn groups_at(&self, index: usize) -> &'a [[AtomicU32; LANES]] {
        let (start, count) = (index * self.pitch, self.pitch / LANES);
        // SAFETY: `new` has checked that `entries` covers every set.
        unsafe { core::slice::from_raw_parts(self.entries.as_ptr().add(start).cast(), count) }
    }

    /// Returns the state of the block that contains a line's set.
    #[inline(always)]
    pub fn block_state(&self, entry: Entry) -> &'a BlockState {
        // SAFETY: `new` has checked that `blocks` covers every set.
        unsafe { self.blocks.get_unchecked(self.index(entry) / SETS_PER_BLOCK) }
    }

    /// Returns the least recently used entry of a line's set.
    #[inline(always)]
    pub fn lru(&self, entry: Entry) -> Entry {
        self.groups(entry)
            .as_flattened()
            .get(self.ways.wrapping_sub(1))
            .map_or(EMPTY, |way| way.load(Relaxed))
    }

    #[inline(always)]
    pub fn prefetch(&self, entry: Entry) {
        let _set = self.entries.as_ptr().wrapping_add(self.index(entry) * self.pitch);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults.
        unsafe {
            core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(_set.cast())
        };
    }

    /// Makes `entry` the MRU entry of its set. It searches and shifts the ways in one pass.
    #[inline(always)]
    pub fn touch(&self, entry: Entry) -> Lookup {
        let (set, mut carried) = (self.set(entry), entry);
        for way in set {
            let found = way.load(Relaxed);
            way.store(carried, Relaxed);
            if same_line(found, entry) {
                set[0].store(found | entry, Relaxed);
                return Lookup::Hit;
            }
            carried = found;
        }
        Lookup::Miss(carried)
    }

    /// Marks a line that has just been touched as dirty.
    #[inline(always)]
    pub fn mark_mru_dirty(&self, line: Entry) {
        let mru = &self.groups(line)[0][0];
        if same_line(mru.load(Relaxed), line) {
            mru.store(line | DIRTY, Relaxed);
        }
    }

    /// Looks a line up without changing the LRU order.
    #[inline]
    pub fn find(&self, entry: Entry) -> Option<&'a AtomicU32> {
        self.set(entry).iter().find(|way| same_line(way.load(Relaxed), entry))
    }

    /// Invalidates a line, and returns the entry that it had.
    pub fn remove(&self, entry: Entry) -> Option<Entry> {
        let mut set = self.set(entry).iter();
        let mut gap = set.find(|way| same_line(way.load(Relaxed), entry))?;
        let removed = gap.load(Relaxed);
        for older in set {
            core::mem::replace(&mut gap, older).store(older.load(Relaxed), Relaxed);
        }
        gap.store(EMPTY, Relaxed);
        Some(removed)
    }
}
