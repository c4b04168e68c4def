//! L1, which takes most of a simulation's time. It is stored way by way, so that a vector
//! instruction handles one way of the sets of eight consecutive lines.

use core::array::from_fn;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cache::{self, DIRTY, Entry, Touched, same_line};

pub const GROUP: usize = 8;
pub type Group = [Entry; GROUP];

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
        cache::touch(self.newest(entry), self.set(entry), entry)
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
    pub unsafe fn touch_group(&self, first: Entry, active: u32) -> (u32, Group) {
        let wanted: Group = from_fn(|lane| first.wrapping_add(2 * lane as u32));
        let mut searching: Group = from_fn(|lane| mask(active & 1 << lane != 0));
        let (mut carried, mut dirty) = (wanted, [0; GROUP]);
        // SAFETY: the group lies within a way, and atomics may be written.
        let row =
            |at: usize| unsafe { &mut *self.entries.as_ptr().add(at).cast::<Group>().cast_mut() };
        let start = self.index(first) & !(GROUP - 1);
        let (mut at, mut missed) = (start, active);
        while missed != 0 && at < self.entries.len() {
            let found = *row(at);
            *row(at) =
                from_fn(|lane| carried[lane] & searching[lane] | found[lane] & !searching[lane]);
            let hit: Group = from_fn(|lane| mask(same_line(found[lane], wanted[lane])));
            dirty = from_fn(|lane| dirty[lane] | found[lane] & hit[lane] & searching[lane]);
            searching = from_fn(|lane| searching[lane] & !hit[lane]);
            (carried, at, missed) = (found, at + self.sets, lanes(searching));
        }
        let newest = *row(start);
        *row(start) = from_fn(|lane| newest[lane] | dirty[lane] & DIRTY);
        (missed, carried)
    }

    /// Whether an access would change nothing: the line is the newest, and dirty if need be.
    #[inline(always)]
    pub fn is_settled(&self, entry: Entry) -> bool {
        let newest = self.newest(entry).load(Relaxed);
        newest & (entry | !DIRTY) == entry
    }
}

/// Those of the lanes `among` that pass a test.
#[inline(always)]
pub fn lanes_where(among: u32, test: impl Fn(usize) -> bool) -> u32 {
    among & lanes(from_fn(|lane| mask(test(lane))))
}

#[inline(always)]
fn mask(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// A bit for each lane whose mask is set.
#[inline(always)]
fn lanes(masks: Group) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and any bits are valid floats.
    return unsafe {
        use core::arch::x86_64::{__m128, _mm_movemask_ps};
        let [low, high] = core::mem::transmute::<Group, [__m128; 2]>(masks);
        (_mm_movemask_ps(low) | _mm_movemask_ps(high) << 4) as u32
    };
    #[cfg(not(target_arch = "x86_64"))]
    (0..GROUP).fold(0, |bits, lane| bits | masks[lane] & 1 << lane)
}
