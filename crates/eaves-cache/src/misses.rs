//! Passes L1's misses on, many at a time.

use crate::cache::{DIRTY, Entry};
use crate::lanes::Lanes;
use crate::search::AllWays;
use crate::{Core, Observer};

/// Of up to 64 lines that went through L1, a bit for each.
#[derive(Default)]
pub struct Misses {
    loads: u64,
    write_backs: u64,
    /// Whether the line is in the sample, and the one that made room.
    in_sample: [u64; 2],
}

impl Misses {
    /// For the group from `lane` on. `old` made room where `missed` has a bit.
    #[inline(always)]
    pub fn add<L: Lanes>(
        &mut self,
        core: &Core<'_>,
        lane: usize,
        [entries, old]: [L; 2],
        missed: u32,
    ) {
        let allocates = core.caches[0].write_allocate;
        let loads = if allocates { missed } else { missed & entries.lacks(DIRTY).bits() };
        self.loads |= u64::from(loads) << lane;
        self.write_backs |= u64::from(missed & !old.lacks(DIRTY).bits()) << lane;
        self.in_sample[0] |= u64::from(core.sample.holds_lanes(entries)) << lane;
        self.in_sample[1] |= u64::from(core.sample.holds_lanes(old)) << lane;
    }

    #[inline(always)]
    pub fn any(&self) -> u64 {
        self.loads | self.write_backs
    }

    /// Counts those that have a bit in `lanes`, and takes the simulated ones through the further levels.
    #[inline(always)]
    pub fn pass_on<L: Lanes>(
        &self,
        core: &Core<'_>,
        lanes: u64,
        [entries, old]: [&[Entry]; 2],
        observer: &mut impl Observer,
    ) {
        let (loads, write_backs) = (self.loads & lanes, self.write_backs & lanes);
        observer.loaded(0, loads.count_ones().into());
        observer.evicted(0, write_backs.count_ones().into());
        core.note_misses(loads.count_ones(), (loads & self.in_sample[0]).count_ones());
        let simulated = if core.sample.is_on() { self.in_sample } else { [u64::MAX; 2] };
        let (fetches, accepted) = (loads & simulated[0], write_backs & simulated[1]);
        let mut left = if core.sample.is_on() { 0 } else { fetches };
        while left != 0 {
            core.prepare_fetch(entries[left.trailing_zeros() as usize]);
            left &= left - 1;
        }
        left = fetches | accepted;
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            left &= left - 1;
            if fetches >> lane & 1 != 0 {
                core.fetch_into_first::<AllWays<L>>(entries[lane], observer);
            }
            if accepted >> lane & 1 != 0 {
                core.accept::<AllWays<L>>(1, old[lane], observer);
            }
        }
    }
}
