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
    }

    #[inline(always)]
    pub fn any(&self) -> u64 {
        self.loads | self.write_backs
    }

    /// Counts those that have a bit in `lanes`, and takes them through the further levels.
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
        let mut left = loads;
        while left != 0 {
            core.prepare_fetch(entries[left.trailing_zeros() as usize]);
            left &= left - 1;
        }
        left = loads | write_backs;
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            left &= left - 1;
            if loads >> lane & 1 != 0 {
                core.fetch_into_first::<AllWays<L>>(entries[lane], observer);
            }
            if write_backs >> lane & 1 != 0 {
                core.accept::<AllWays<L>>(1, old[lane], observer);
            }
        }
    }
}
