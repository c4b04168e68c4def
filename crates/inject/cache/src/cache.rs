//! One instance of a level. Each set is a row of entries, the most recently used first.
//!
//! Threads share an instance without locks. Where two change one set or neighbouring ones at the same
//! instant, those may lose or double a line each, which is as rare as it is harmless.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Hierarchy;
use crate::lanes::{GROUP, Group};
use crate::stretches::{BLOCK, BlockState};

/// A line's number shifted up by one, with [`DIRTY`] in the lowest bit. The number's bits from the
/// 32nd on are [hashed](crate::lines) into the others.
pub type Entry = u32;
pub const DIRTY: Entry = 1;
pub const EMPTY: Entry = 0;
/// From the entry of a line to that of the next.
pub const NEXT_LINE: Entry = 2;

#[inline(always)]
pub fn same_line(a: Entry, b: Entry) -> bool {
    a ^ b <= DIRTY
}

#[derive(Clone, Copy)]
pub struct Cache<'a> {
    entries: &'a [AtomicU32],
    /// L1 has no stretches, and ignores these.
    blocks: &'a [BlockState],
    ways: usize,
    /// From one set to the next.
    pitch: usize,
    sets: u32,
    /// Where the sets are a power of two.
    pub index_mask: Option<u32>,
    pub write_allocate: bool,
    pub victim: bool,
}

pub enum Touched {
    Hit,
    /// With the entry that made room.
    Miss(Entry),
}

impl<'a> Cache<'a> {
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

    #[inline(always)]
    pub fn has_shape(&self, groups: usize) -> bool {
        self.pitch == groups * GROUP && self.write_allocate
    }

    /// The same cache, of which the compiler knows that it [has this shape](Self::has_shape).
    #[inline(always)]
    pub fn of_shape(self, groups: usize) -> Self {
        assert!(self.has_shape(groups));
        Self { pitch: groups * GROUP, write_allocate: true, ..self }
    }

    pub fn sets(&self) -> usize {
        self.sets as usize
    }

    /// Of the first set.
    pub fn start(&self) -> *mut Entry {
        self.entries.as_ptr().cast_mut().cast()
    }

    /// All sets of an L1, which are padded to whole groups and are one thread's alone.
    ///
    /// # Safety
    /// This is an L1, and nothing else uses it while the reference lasts.
    #[inline(always)]
    pub unsafe fn own_groups(&self) -> &'a mut [Group] {
        // SAFETY: as promised.
        unsafe {
            core::slice::from_raw_parts_mut(self.start().cast(), self.sets() * self.pitch / GROUP)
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

    /// A line's set, with its padding.
    #[inline(always)]
    pub fn groups(&self, entry: Entry) -> &'a [[AtomicU32; GROUP]] {
        // SAFETY: the index is that of a set.
        unsafe { self.groups_at(self.index(entry)) }
    }

    /// # Safety
    /// There is a set with this index.
    #[inline(always)]
    pub unsafe fn groups_at(&self, index: usize) -> &'a [[AtomicU32; GROUP]] {
        let (start, count) = (index * self.pitch, self.pitch / GROUP);
        // SAFETY: `new` has checked that there are all sets.
        unsafe { core::slice::from_raw_parts(self.entries.as_ptr().add(start).cast(), count) }
    }

    /// Of the block that has a line's set.
    #[inline(always)]
    pub fn block_state(&self, entry: Entry) -> &'a BlockState {
        // SAFETY: `new` has checked that there are all blocks.
        unsafe { self.blocks.get_unchecked(self.index(entry) / BLOCK) }
    }

    /// In a line's set.
    #[inline(always)]
    pub fn oldest(&self, entry: Entry) -> Entry {
        self.groups(entry)
            .as_flattened()
            .get(self.ways.wrapping_sub(1))
            .map_or(EMPTY, |way| way.load(Relaxed))
    }

    #[inline(always)]
    pub fn prefetch(&self, entry: Entry) {
        let _set = self.entries.as_ptr().wrapping_add(self.index(entry) * self.pitch);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a hint never faults.
        unsafe {
            core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(_set.cast())
        };
    }

    /// Makes `entry` the newest of its set, searching and shifting in one go.
    #[inline(always)]
    pub fn touch(&self, entry: Entry) -> Touched {
        let (set, mut carried) = (self.set(entry), entry);
        for way in set {
            let found = way.load(Relaxed);
            way.store(carried, Relaxed);
            if same_line(found, entry) {
                set[0].store(found | entry, Relaxed);
                return Touched::Hit;
            }
            carried = found;
        }
        Touched::Miss(carried)
    }

    /// For a line that has just been touched.
    #[inline(always)]
    pub fn dirty_newest(&self, line: Entry) {
        let newest = &self.groups(line)[0][0];
        if same_line(newest.load(Relaxed), line) {
            newest.store(line | DIRTY, Relaxed);
        }
    }

    /// Leaves the order of use as it is.
    #[inline]
    pub fn find(&self, entry: Entry) -> Option<&'a AtomicU32> {
        self.set(entry).iter().find(|way| same_line(way.load(Relaxed), entry))
    }

    /// Takes a line out of its set, and gives the entry that it had.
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
