//! Books each site's traffic for the profile, with the evidence of strides and conflict misses.

use eaves_cache::{Hierarchy, Observer, Traffic};
use eaves_trace::SiteTally;

const HISTORY_BITS: u32 = 14;

/// When lines last missed L1, on a clock that counts those misses.
pub struct History {
    clock: u32,
    /// For L1 and L2: a line that comes again sooner would not have been evicted for lack of room.
    /// It is half of the capacity, which leaves the other half to lines that keep hitting.
    too_soon: [u32; 2],
    /// Each with its line. A newer line may take the place.
    lines: [(u32, u32); 1 << HISTORY_BITS],
}

impl History {
    pub fn fit(&mut self, hierarchy: &Hierarchy) {
        for (level, limit) in self.too_soon.iter_mut().enumerate().take(hierarchy.levels().len()) {
            *limit = hierarchy.lines(level) as u32 / 2;
        }
    }
}

pub struct SiteObserver<'a> {
    pub traffic: &'a mut Traffic,
    pub history: &'a mut History,
    pub tally: &'a SiteTally,
    pub address: u64,
}

impl Observer for SiteObserver<'_> {
    #[inline(always)]
    fn loaded(&mut self, level: usize, lines: u64) {
        let tally = self.tally;
        self.traffic.loaded(level, lines);
        tally.loaded[level].add(lines);
        if level == 0 {
            self.history.clock = self.history.clock.wrapping_add(1);
            let step = self.address.wrapping_sub(tally.last_miss.get());
            // A step of 0 is a further line of the same access.
            if step != 0 {
                if step == tally.last_step.get() {
                    tally.regular_misses.add(1);
                    tally.stride.set(step);
                }
                tally.last_step.set(step);
                tally.last_miss.set(self.address);
            }
        }
    }

    #[inline(always)]
    fn evicted(&mut self, level: usize, lines: u64) {
        self.traffic.evicted(level, lines);
        self.tally.evicted[level].add(lines);
    }

    fn streamed(&mut self, bytes: u64) {
        self.traffic.streamed(bytes);
        self.tally.streamed_bytes.add(bytes);
    }

    #[inline(always)]
    fn served(&mut self, line: u32, level: usize, weight: u64) {
        let History { clock, too_soon, lines } = self.history;
        let slot = &mut lines[(line.wrapping_mul(0x9e37_79b9) >> (32 - HISTORY_BITS)) as usize];
        let (known, then) = core::mem::replace(slot, (line, *clock));
        if known == line {
            for (conflicts, &limit) in self.tally.conflicts.iter().zip(&*too_soon).take(level) {
                conflicts.add(weight * u64::from(clock.wrapping_sub(then) < limit));
            }
        }
    }
}
