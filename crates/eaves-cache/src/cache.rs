//! One instance of a level beyond L1. Each set is a row of entries, the most recently used first.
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
    /// Where the sets are a power of two.
    index_mask: Option<u32>,
    pub write_allocate: bool,
    pub victim: bool,
}

pub enum Touched {
    Hit,
    /// With the entry that made room.
    Miss(Entry),
}

/// Makes `entry` the newest of its set, searching and shifting in one go.
#[inline(always)]
pub fn touch<'a>(
    newest: &AtomicU32,
    set: impl Iterator<Item = &'a AtomicU32>,
    entry: Entry,
) -> Touched {
    let mut carried = entry;
    for way in set {
        let found = way.load(Relaxed);
        way.store(carried, Relaxed);
        if same_line(found, entry) {
            newest.store(found | entry, Relaxed);
            return Touched::Hit;
        }
        carried = found;
    }
    Touched::Miss(carried)
}

/// Takes a line out of its set, and gives the entry that it had.
pub fn remove<'a>(mut set: impl Iterator<Item = &'a AtomicU32>, entry: Entry) -> Option<Entry> {
    let mut gap = set.find(|way| same_line(way.load(Relaxed), entry))?;
    let removed = gap.load(Relaxed);
    for older in set {
        core::mem::replace(&mut gap, older).store(older.load(Relaxed), Relaxed);
    }
    gap.store(EMPTY, Relaxed);
    Some(removed)
}

impl<'a> Cache<'a> {
    pub const ABSENT: Self = Self {
        entries: &[],
        ways: 0,
        sets: 1,
        index_mask: None,
        write_allocate: true,
        victim: false,
    };

    pub fn new(level: Level, sets: usize, entries: &'a [AtomicU32]) -> Self {
        let ways = level.ways as usize;
        let Level { write_allocate, victim, .. } = level;
        let index_mask = sets.is_power_of_two().then_some(sets as u32 - 1);
        Self {
            entries: &entries[..sets * ways],
            ways,
            sets: sets as u32,
            index_mask,
            write_allocate,
            victim,
        }
    }

    pub fn ways(&self) -> usize {
        self.ways
    }

    #[inline(always)]
    fn set(&self, entry: Entry) -> &'a [AtomicU32] {
        let line = entry >> 1;
        let index = self.index_mask.map_or_else(|| line % self.sets, |mask| line & mask);
        &self.entries[index as usize * self.ways..][..self.ways]
    }

    #[inline(always)]
    pub fn touch(&self, entry: Entry) -> Touched {
        let set = self.set(entry);
        touch(&set[0], set.iter(), entry)
    }

    /// Leaves the order of use as it is.
    #[inline]
    pub fn find(&self, entry: Entry) -> Option<&'a AtomicU32> {
        self.set(entry).iter().find(|way| same_line(way.load(Relaxed), entry))
    }

    pub fn remove(&self, entry: Entry) -> Option<Entry> {
        remove(self.set(entry).iter(), entry)
    }
}
