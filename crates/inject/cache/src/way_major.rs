//! A way-major copy of L1, for strided loops.
//!
//! Eight consecutive lines map to eight consecutive sets. In this layout one SIMD instruction
//! handles the same way of all eight, which makes dense streams several times faster.

use crate::cache::{Cache, Lookup};
use crate::entry::{DIRTY, EMPTY, Entry, same_line};
use crate::simd::{Group, LANES, MAX_SIMD_WAYS, Simd};

pub const MAX_SETS: usize = 64;
/// A stream that closely follows another finds its lines within this many most recently used ways.
const EARLY_EXIT_WAY: usize = 3;

/// For each group of eight sets, this holds their MRU entries, then their second most recent ones,
/// and so on.
#[repr(C, align(64))]
pub struct WayMajorL1 {
    groups: [[Group; MAX_SIMD_WAYS]; MAX_SETS / LANES],
    group_mask: usize,
    ways: usize,
}

impl WayMajorL1 {
    #[inline(always)]
    pub fn new(l1: &Cache<'_>) -> Self {
        let groups = [[[EMPTY; LANES]; MAX_SIMD_WAYS]; MAX_SETS / LANES];
        Self { groups, group_mask: (l1.sets() / LANES).wrapping_sub(1), ways: l1.ways() }
    }

    pub fn fits(l1: &Cache<'_>) -> bool {
        (LANES..=MAX_SETS).contains(&l1.sets()) && l1.ways() <= MAX_SIMD_WAYS
    }

    /// Copies a cache that [fits](Self::fits) into this layout, or back if `to_way_major` is false.
    #[inline(always)]
    pub fn transfer<V: Simd>(&mut self, l1: &Cache<'_>, to_way_major: bool) {
        let parts = l1.ways().div_ceil(LANES);
        // SAFETY: the cache is L1, and the reference does not outlive this call.
        let sets = unsafe { l1.private_groups() };
        for (sets, ways) in sets.chunks_exact_mut(LANES * parts).zip(&mut self.groups) {
            for (part, ways) in ways.as_chunks_mut::<LANES>().0[..parts].iter_mut().enumerate() {
                if to_way_major {
                    *ways = V::transposed(core::array::from_fn(|set| sets[set * parts + part]));
                } else {
                    for (set, group) in V::transposed(*ways).into_iter().enumerate() {
                        sets[set * parts + part] = group;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn group_of(&self, entry: Entry) -> usize {
        ((entry as usize / (2 * LANES)) & self.group_mask) % (MAX_SETS / LANES)
    }

    /// Does the same as [`Cache::touch`].
    #[inline(always)]
    pub fn touch(&mut self, entry: Entry) -> Lookup {
        let (group, lane) = (self.group_of(entry), (entry >> 1) as usize % LANES);
        let ways = &mut self.groups[group];
        // An MRU hit stores nothing, because a store would stall the next vector load.
        if ways[0][lane] & (entry | !DIRTY) == entry {
            return Lookup::Hit;
        }
        match self.ways {
            8 => shift_lane(&mut ways[..8], lane, entry),
            count => shift_lane(&mut ways[..count], lane, entry),
        }
    }

    /// Visits and numbers the entries of the sets that have a bit in `sets`.
    #[inline(always)]
    pub fn visit(&mut self, mut sets: u64, mut visitor: impl FnMut(usize, &mut Entry)) {
        let mut number = 0;
        while sets != 0 {
            let set = sets.trailing_zeros() as usize;
            sets &= sets - 1;
            for way in &mut self.groups[set / LANES][..self.ways] {
                visitor(number, &mut way[set % LANES]);
                number += 1;
            }
        }
    }

    /// Touches the `active` ones of eight consecutive lines, the first of which has a line number
    /// that is a multiple of eight. If any missed, it returns the evicted entry for each miss and
    /// the line's own entry in the other lanes.
    #[inline(always)]
    pub fn touch_group<V: Simd>(&mut self, first_entry: Entry, active: V) -> Option<V> {
        let (group, lines) = (self.group_of(first_entry), V::ramp(first_entry, 2));
        let ways = &mut self.groups[group];
        // The common associativities get an unrolled loop.
        match self.ways {
            8 => shift_in(&mut ways[..8], lines, active),
            12 => shift_in(&mut ways[..12], lines, active),
            count => shift_in(&mut ways[..count], lines, active),
        }
    }
}

#[inline(always)]
fn shift_lane(ways: &mut [Group], lane: usize, entry: Entry) -> Lookup {
    let mut carried = entry;
    for way in 0..ways.len() {
        carried = core::mem::replace(&mut ways[way][lane], carried);
        if same_line(carried, entry) {
            ways[0][lane] |= carried;
            return Lookup::Hit;
        }
    }
    Lookup::Miss(carried)
}

#[inline(always)]
fn shift_in<V: Simd>(ways: &mut [Group], lines: V, active: V) -> Option<V> {
    let (mut searching, mut carried, flag) = (active, lines, V::splat(DIRTY));
    let mru = V::from_group(ways[0]).blend(lines, active);
    for (number, way) in ways.iter_mut().enumerate() {
        // The search can end early only here, because a mispredicted exit costs more than several
        // ways.
        if number == EARLY_EXIT_WAY && searching.bitmask() == 0 {
            break;
        }
        let found = V::from_group(*way);
        *way = found.blend(carried, searching).to_group();
        carried = carried.blend(found, searching);
        searching = searching.and_not(found.or(flag).equals(lines.or(flag)));
    }
    ways[0] = mru.or(carried.and(active.and_not(searching))).to_group();
    if searching.bitmask() == 0 { None } else { Some(carried) }
}
