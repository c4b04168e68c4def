//! L1, which takes most of a simulation's time. It is stored way by way, so that a vector
//! instruction handles one way of the sets of eight consecutive lines.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{self, DIRTY, Entry, Touched};
use crate::lanes::{GROUP, Group, Lanes};

const USUAL_SETS: usize = 64;

#[derive(Clone, Copy)]
pub struct First<'a> {
    /// The newest entry of every set, then the second newest, and so on.
    entries: &'a [AtomicU32],
    /// A power of two.
    sets: usize,
}

impl<'a> First<'a> {
    pub fn new(sets: usize, ways: usize, entries: &'a [AtomicU32]) -> Self {
        assert!(sets.is_power_of_two() && ways != 0);
        Self { entries: &entries[..sets * ways], sets }
    }

    pub fn sets(&self) -> usize {
        self.sets
    }

    #[inline(always)]
    fn index(&self, entry: Entry) -> usize {
        (entry >> 1) as usize & (self.sets - 1)
    }

    #[inline(always)]
    pub fn newest(&self, entry: Entry) -> &'a AtomicU32 {
        // SAFETY: the index is below `sets`, and there is at least one way.
        unsafe { self.entries.get_unchecked(self.index(entry)) }
    }

    #[inline(always)]
    fn set(&self, entry: Entry) -> impl Iterator<Item = &'a AtomicU32> {
        let (Self { entries, sets }, mut at) = (*self, self.index(entry));
        core::iter::from_fn(move || entries.get(at).inspect(|_| at += sets))
    }

    #[inline(always)]
    pub fn touch(&self, entry: Entry) -> Touched {
        // The usual shapes get a loop that is unrolled.
        match (self.sets, self.entries.len() / USUAL_SETS) {
            (USUAL_SETS, 8) => self.touch_usual::<8>(entry),
            (USUAL_SETS, 12) => self.touch_usual::<12>(entry),
            _ => cache::touch(self.newest(entry), self.set(entry), entry),
        }
    }

    #[inline(always)]
    fn touch_usual<const WAYS: usize>(&self, entry: Entry) -> Touched {
        let (ways, index) =
            (&self.entries.as_chunks::<USUAL_SETS>().0[..WAYS], (entry >> 1) as usize % USUAL_SETS);
        cache::touch(&ways[0][index], ways.iter().map(|way| &way[index]), entry)
    }

    /// Gives the entry that the line had.
    pub fn remove(&self, entry: Entry) -> Option<Entry> {
        cache::remove(self.set(entry), entry)
    }

    /// Touches the lines of a group whose lanes are set in `active`. `first` is the entry of its
    /// first line, whose number is a multiple of [`GROUP`]. Gives the lanes that missed, and for
    /// those the entries that made room.
    ///
    /// # Safety
    /// There are at least [`GROUP`] sets, and no other thread uses them meanwhile.
    #[inline(always)]
    pub unsafe fn touch_group<L: Lanes>(&self, first: Entry, active: u32) -> (u32, L) {
        let (wanted, flag) = (consecutive::<L>(first), L::all(DIRTY));
        let lane_bits = L::of([1, 2, 4, 8, 16, 32, 64, 128]);
        let mut searching = L::all(active).and(lane_bits).equals(lane_bits);
        let (mut carried, mut hits) = (wanted, L::all(0));
        let start = self.index(first) & !(GROUP - 1);
        // SAFETY: the group lies within a way, and atomics may be written.
        let row = |at| unsafe { &mut *self.entries.as_ptr().add(at).cast::<Group>().cast_mut() };
        // Through all ways, which is quicker than a wrong guess of where the search ends.
        let mut at = start;
        while at < self.entries.len() {
            let found = L::of(*row(at));
            *row(at) = found.xor(found.xor(carried).and(searching)).group();
            let hit = found.or(flag).equals(wanted.or(flag));
            hits = hits.or(found.and(hit));
            (searching, carried, at) = (searching.without(hit), found, at + self.sets);
        }
        let now_dirty = hits.and(flag).and(L::all(active).and(lane_bits).equals(lane_bits));
        *row(start) = L::of(*row(start)).or(now_dirty).group();
        (searching.bits(), carried)
    }

    /// Whether an access would change nothing: the line is the newest, and dirty if need be.
    #[inline(always)]
    pub fn is_settled(&self, entry: Entry) -> bool {
        let newest = self.newest(entry).load(Relaxed);
        newest & (entry | !DIRTY) == entry
    }
}

/// The entries of the group that begins with `first`.
#[inline(always)]
pub fn consecutive<L: Lanes>(first: Entry) -> L {
    L::all(first).plus(L::of([0, 2, 4, 6, 8, 10, 12, 14]))
}
