//! One instance of one level. Each set is a row of entries, the most recently used first.
//!
//! Threads share an instance without locks. Where two change one set at the same instant, it may
//! lose or double a line, which is as rare as it is harmless.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Level;

/// A line's number shifted up by one, with [`DIRTY`] in the lowest bit. Lines that are 2³¹ apart
/// (128 GiB) share a key.
pub type Entry = u32;
pub const DIRTY: Entry = 1;
pub const EMPTY: Entry = 0;

#[inline(always)]
pub fn same_line(a: Entry, b: Entry) -> bool {
    a ^ b <= DIRTY
}

#[derive(Clone, Copy)]
pub struct Cache<'a> {
    entries: &'a [AtomicU32],
    ways: usize,
    sets: u32,
    pub write_allocate: bool,
    pub victim: bool,
}

pub enum Touched {
    Hit,
    /// With the entry that made room.
    Miss(Entry),
}

/// Makes `entry` the newest of its set, searching and shifting in one sweep.
#[inline(always)]
pub fn touch(set: &[AtomicU32], entry: Entry) -> Touched {
    let mut carried = entry;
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

impl<'a> Cache<'a> {
    pub const ABSENT: Self =
        Self { entries: &[], ways: 0, sets: 1, write_allocate: true, victim: false };

    pub fn new(level: Level, sets: usize, entries: &'a [AtomicU32]) -> Self {
        let ways = level.ways as usize;
        let Level { write_allocate, victim, .. } = level;
        Self { entries: &entries[..sets * ways], ways, sets: sets as u32, write_allocate, victim }
    }

    #[inline(always)]
    pub fn set(&self, entry: Entry) -> &'a [AtomicU32] {
        let line = entry >> 1;
        let index = if self.sets & (self.sets - 1) == 0 {
            line & (self.sets - 1)
        } else {
            line % self.sets
        };
        &self.entries[index as usize * self.ways..][..self.ways]
    }

    /// The same as [`Self::set`] where the sets are a power of two, and faster.
    #[inline(always)]
    pub fn masked_set(&self, entry: Entry) -> &'a [AtomicU32] {
        let start = (entry >> 1 & (self.sets - 1)) as usize * self.ways;
        // SAFETY: the index is below `sets`, and `new` made sure of `sets` rows.
        unsafe { self.entries.get_unchecked(start..start + self.ways) }
    }

    /// Leaves the order of use as it is.
    #[inline]
    pub fn find(&self, entry: Entry) -> Option<&'a AtomicU32> {
        self.set(entry).iter().find(|way| same_line(way.load(Relaxed), entry))
    }

    /// Gives the entry that the line had.
    pub fn remove(&self, entry: Entry) -> Option<Entry> {
        let set = self.set(entry);
        let position = set.iter().position(|way| same_line(way.load(Relaxed), entry))?;
        let closing_up = |carried, way: &AtomicU32| {
            let found = way.load(Relaxed);
            way.store(carried, Relaxed);
            found
        };
        Some(set[position..].iter().rev().fold(EMPTY, closing_up))
    }
}
