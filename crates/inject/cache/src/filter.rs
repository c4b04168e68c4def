//! Drops the accesses that would change nothing: those to the newest line of a set, unless they
//! make it dirty.

use crate::cache::{DIRTY, EMPTY, Entry};
use crate::lanes::{GROUP, Group, Lanes};

/// Where L1 has more sets, several share a slot.
const SLOTS: usize = 64;

/// By a bit for each lane: the numbers of the lanes that have none.
static CLEAR_LANES: Aligned<[Group; 1 << GROUP]> = {
    let (mut table, mut bits) = ([[0; GROUP]; 1 << GROUP], 0usize);
    while bits < 1 << GROUP {
        let (mut left, mut count) = (!bits as u8, 0);
        while left != 0 {
            table[bits][count] = left.trailing_zeros();
            (left, count) = (left & (left - 1), count + 1);
        }
        bits += 1;
    }
    Aligned(table)
};

/// Keeps groups from spanning lines.
#[repr(align(64))]
pub struct Aligned<T>(pub T);

pub struct Filter {
    /// The last access to each set, if known. To keep its dirty bit across a load would make each
    /// access wait for the one before, and so a store after a load always gets through.
    newest: [Entry; SLOTS],
    /// For an entry: it leaves twice the number of the slot.
    mask: u8,
}

impl Filter {
    #[inline(always)]
    pub fn new(sets: usize) -> Self {
        Self { newest: [EMPTY; SLOTS], mask: 2 * (sets.min(SLOTS) - 1) as u8 }
    }

    /// For when L1 changes in some other way.
    #[inline(always)]
    pub fn forget(&mut self) {
        self.newest = [EMPTY; SLOTS];
    }

    #[inline(always)]
    pub fn lets_through(&mut self, entry: Entry) -> bool {
        let slot = usize::from(entry as u8 & self.mask) / 2 % SLOTS;
        core::mem::replace(&mut self.newest[slot], entry) & (entry | !DIRTY) != entry
    }

    /// Gives for each entry the one before it in its set, or with `BACKWARDS` the one after it.
    #[inline(always)]
    pub fn find_neighbours<const BACKWARDS: bool>(
        &mut self,
        entries: &[Group],
        found: &mut [Group],
    ) {
        let (newest, mask) = (self.newest.as_mut_ptr(), u32::from(self.mask));
        let nth = |step: usize, count: usize| if BACKWARDS { count - 1 - step } else { step };
        let found = &mut found[..entries.len()];
        for group in (0..entries.len()).map(|step| nth(step, entries.len())) {
            let (entries, found) = (&entries[group], &mut found[group]);
            for lane in (0..GROUP).map(|step| nth(step, GROUP)) {
                // Lane by lane, which the compiler would turn into slower vector code.
                // SAFETY: both are references, and the mask keeps the slot within the table.
                unsafe {
                    let entry = core::ptr::read_volatile(&entries[lane]);
                    let slot = newest.byte_add(2 * (entry & mask) as usize);
                    core::ptr::write_volatile(&mut found[lane], slot.replace(entry));
                }
            }
        }
    }
}

/// The numbers of the lanes that add something to their neighbours, and how many those are.
#[inline(always)]
pub fn passing<L: Lanes>(entries: L, neighbours: L, drops_empty: bool) -> (L, usize) {
    let mut dropped = neighbours.and(entries.or(L::all(!DIRTY))).equals(entries);
    if drops_empty {
        dropped = dropped.or(entries.equals(L::all(EMPTY)));
    }
    let dropped = dropped.bits() as u8;
    (L::of(CLEAR_LANES.0[usize::from(dropped)]), dropped.count_zeros() as usize)
}
