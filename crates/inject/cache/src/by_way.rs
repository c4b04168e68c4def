//! A copy of L1 that is stored way by way, so that a vector instruction handles one way of the sets
//! of eight consecutive lines. That suits sweeps, which are several times faster so.

use crate::cache::{Cache, DIRTY, EMPTY, Entry, Touched, same_line};
use crate::lanes::{GROUP, Group, Lanes};
use crate::queue::MOST_WAYS;

pub const MOST_SETS: usize = 64;
/// A stream that follows another closely finds its lines among so many of the newest ways.
const EARLY_END: usize = 3;

/// For each group of sets: their newest entries, then the second newest, and so on.
#[repr(C, align(64))]
pub struct ByWay {
    groups: [[Group; MOST_WAYS]; MOST_SETS / GROUP],
    group_mask: usize,
    ways: usize,
}

impl ByWay {
    #[inline(always)]
    pub fn new(first: &Cache<'_>) -> Self {
        let groups = [[[EMPTY; GROUP]; MOST_WAYS]; MOST_SETS / GROUP];
        Self { groups, group_mask: (first.sets() / GROUP).wrapping_sub(1), ways: first.ways() }
    }

    pub fn fits(first: &Cache<'_>) -> bool {
        (GROUP..=MOST_SETS).contains(&first.sets()) && first.ways() <= MOST_WAYS
    }

    /// Fills the copy from a cache that [fits](Self::fits), or else that from the copy.
    #[inline(always)]
    pub fn transfer<L: Lanes>(&mut self, first: &Cache<'_>, to_copy: bool) {
        let parts = first.ways().div_ceil(GROUP);
        // SAFETY: the reference ends here.
        let sets = unsafe { first.own_groups() };
        for (sets, ways) in sets.chunks_exact_mut(GROUP * parts).zip(&mut self.groups) {
            for (part, ways) in ways.as_chunks_mut::<GROUP>().0[..parts].iter_mut().enumerate() {
                if to_copy {
                    *ways = L::transposed(core::array::from_fn(|set| sets[set * parts + part]));
                } else {
                    for (set, group) in L::transposed(*ways).into_iter().enumerate() {
                        sets[set * parts + part] = group;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn group_of(&self, entry: Entry) -> usize {
        ((entry as usize / (2 * GROUP)) & self.group_mask) % (MOST_SETS / GROUP)
    }

    /// As [`Cache::touch`].
    #[inline(always)]
    pub fn touch(&mut self, entry: Entry) -> Touched {
        let (group, lane) = (self.group_of(entry), (entry >> 1) as usize % GROUP);
        let ways = &mut self.groups[group];
        // A store here would hold up the next vector that is loaded.
        if ways[0][lane] & (entry | !DIRTY) == entry {
            return Touched::Hit;
        }
        match self.ways {
            8 => shift_lane(&mut ways[..8], lane, entry),
            count => shift_lane(&mut ways[..count], lane, entry),
        }
    }

    /// Visits the entries of the sets that have a bit in `sets`, with their numbers among those.
    #[inline(always)]
    pub fn visit(&mut self, mut sets: u64, mut visitor: impl FnMut(usize, &mut Entry)) {
        let mut number = 0;
        while sets != 0 {
            let set = sets.trailing_zeros() as usize;
            sets &= sets - 1;
            for way in &mut self.groups[set / GROUP][..self.ways] {
                visitor(number, &mut way[set % GROUP]);
                number += 1;
            }
        }
    }

    /// Touches those of eight consecutive lines for which `active` holds. The first is `leader`,
    /// whose number is a multiple of eight. If any missed, gives what made room for those, and for
    /// the others their own entries.
    #[inline(always)]
    pub fn touch_group<L: Lanes>(&mut self, leader: Entry, active: L) -> Option<L> {
        let (group, lines) = (self.group_of(leader), L::counting(leader, 2));
        let ways = &mut self.groups[group];
        // The usual shapes get a loop that is unrolled.
        match self.ways {
            8 => shift_in(&mut ways[..8], lines, active),
            12 => shift_in(&mut ways[..12], lines, active),
            count => shift_in(&mut ways[..count], lines, active),
        }
    }
}

#[inline(always)]
fn shift_lane(ways: &mut [Group], lane: usize, entry: Entry) -> Touched {
    let mut carried = entry;
    for way in 0..ways.len() {
        carried = core::mem::replace(&mut ways[way][lane], carried);
        if same_line(carried, entry) {
            ways[0][lane] |= carried;
            return Touched::Hit;
        }
    }
    Touched::Miss(carried)
}

#[inline(always)]
fn shift_in<L: Lanes>(ways: &mut [Group], lines: L, active: L) -> Option<L> {
    let (mut searching, mut carried, flag) = (active, lines, L::all(DIRTY));
    let newest = L::of(ways[0]).replaced(lines, active);
    for (number, way) in ways.iter_mut().enumerate() {
        // Only here, as a wrong guess of where the search ends costs more than several ways.
        if number == EARLY_END && searching.bits() == 0 {
            break;
        }
        let found = L::of(*way);
        *way = found.replaced(carried, searching).group();
        carried = carried.replaced(found, searching);
        searching = searching.without(found.or(flag).equals(lines.or(flag)));
    }
    ways[0] = newest.or(carried.and(active.without(searching))).group();
    if searching.bits() == 0 { None } else { Some(carried) }
}
