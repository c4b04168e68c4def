//! A filter in front of L1. It drops accesses to the MRU line of a set, which change nothing unless
//! they make the line dirty.

use crate::entry::{DIRTY, EMPTY, Entry};
use crate::simd::{Aligned, Group, LANES, Simd};

/// If L1 has more sets than this, several share a slot.
const SLOTS: usize = 64;

/// For each 8-bit mask, the indices of its clear bits. They serve as a permutation that packs those
/// lanes.
static CLEAR_LANES: Aligned<[Group; 1 << LANES]> = {
    let (mut table, mut bits) = ([[0; LANES]; 1 << LANES], 0usize);
    while bits < 1 << LANES {
        let (mut left, mut count) = (!bits as u8, 0);
        while left != 0 {
            table[bits][count] = left.trailing_zeros();
            (left, count) = (left & (left - 1), count + 1);
        }
        bits += 1;
    }
    Aligned(table)
};

pub struct MruFilter {
    /// The last access to each set, if it is known. A load clears the dirty bit here, because
    /// keeping it would make each access depend on the one before. So a store after a load always
    /// passes.
    mru: [Entry; SLOTS],
    /// The mask that turns an entry into twice the index of its slot.
    mask: u8,
}

impl MruFilter {
    #[inline(always)]
    pub fn new(sets: usize) -> Self {
        Self { mru: [EMPTY; SLOTS], mask: 2 * (sets.min(SLOTS) - 1) as u8 }
    }

    /// Must be called when L1 changes without going through the filter.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.mru = [EMPTY; SLOTS];
    }

    #[inline(always)]
    pub fn lets_through(&mut self, entry: Entry) -> bool {
        let slot = usize::from(entry as u8 & self.mask) / 2 % SLOTS;
        core::mem::replace(&mut self.mru[slot], entry) & (entry | !DIRTY) != entry
    }

    /// Finds for each entry the previous access to its set, or with `BACKWARDS` the next one.
    #[inline(always)]
    pub fn find_previous_in_set<const BACKWARDS: bool>(
        &mut self,
        entries: &[Group],
        found: &mut [Group],
    ) {
        let (mru, mask) = (self.mru.as_mut_ptr(), u32::from(self.mask));
        let nth = |step: usize, count: usize| if BACKWARDS { count - 1 - step } else { step };
        let found = &mut found[..entries.len()];
        for group in (0..entries.len()).map(|step| nth(step, entries.len())) {
            let (entries, found) = (&entries[group], &mut found[group]);
            for lane in (0..LANES).map(|step| nth(step, LANES)) {
                // Volatile accesses keep this scalar, because the compiler's vector code is slower.
                // SAFETY: both pointers come from references, and the mask keeps the slot within
                // the table.
                unsafe {
                    let entry = core::ptr::read_volatile(&entries[lane]);
                    let slot = mru.byte_add(2 * (entry & mask) as usize);
                    core::ptr::write_volatile(&mut found[lane], slot.replace(entry));
                }
            }
        }
    }
}

/// Returns the indices of the lanes that the filter keeps, and their count. `neighbours` has the
/// adjacent access to each lane's set.
#[inline(always)]
pub fn surviving_lanes<V: Simd>(entries: V, neighbours: V, drops_empty: bool) -> (V, usize) {
    let mut dropped = neighbours.and(entries.or(V::splat(!DIRTY))).equals(entries);
    if drops_empty {
        dropped = dropped.or(entries.equals(V::splat(EMPTY)));
    }
    let dropped = dropped.bitmask() as u8;
    (V::from_group(CLEAR_LANES.0[usize::from(dropped)]), dropped.count_zeros() as usize)
}
