//! The position, or slot, of each count in a sample. A sample is one reading of everything that a
//! run counts.

use core::ops::Range;

use crate::events::MAX_EVENT_SLOTS;
use crate::{Counter, CounterSet};

pub const MAX_SLOTS: usize = 63;

pub type Sample = [u64; MAX_SLOTS];

/// A set of slots, in which slot `n` is bit `n`.
pub type SlotSet = u64;

/// What a run counts. Samples hold only that, because markers copy and subtract every slot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Slots {
    /// Whether CPU time, page faults and context switches are counted.
    pub usage: bool,
    /// Whether migrations are counted. This is separate from `usage`, because it takes a file in
    /// `/proc`.
    pub migrations: bool,
    /// The number of slots for hardware events. An instrumented run has none.
    pub pmu: usize,
    /// The instrumented counters. A native run has none.
    pub exact: CounterSet,
}

impl Slots {
    /// The slot of the clock.
    pub const TICKS: usize = 0;

    /// The slots of an [`eaves_sys::os::Usage`], in its order.
    pub fn usage_range(&self) -> Range<usize> {
        1..if self.usage { 1 + eaves_sys::os::USAGE_COUNTS } else { 1 }
    }

    pub fn migrations_range(&self) -> Range<usize> {
        let start = self.usage_range().end;
        start..start + usize::from(self.migrations)
    }

    /// The slots of the hardware events, laid out as [`crate::events`] describes.
    pub fn pmu_range(&self) -> Range<usize> {
        let start = self.migrations_range().end;
        start..start + self.pmu
    }

    pub fn exact_range(&self) -> Range<usize> {
        let start = self.pmu_range().end;
        start..start + self.exact.len()
    }

    pub fn of_counter(&self, counter: Counter) -> Option<usize> {
        Some(self.exact_range().start + self.exact.position(counter)?)
    }

    pub fn count(&self) -> usize {
        self.exact_range().end
    }

    pub fn set_of(range: Range<usize>) -> SlotSet {
        (1 << range.end) - (1 << range.start)
    }

    pub(crate) fn encode(&self) -> u64 {
        u64::from(self.usage)
            | u64::from(self.migrations) << 1
            | (self.pmu as u64) << 8
            | self.exact.bits() << 16
    }

    pub(crate) fn decode(word: u64) -> Self {
        let exact = CounterSet::from_bits(word >> 16);
        let room = if exact.is_empty() { MAX_EVENT_SLOTS } else { 0 };
        Self {
            usage: word & 1 != 0,
            migrations: word & 2 != 0,
            pmu: usize::from((word >> 8) as u8).min(room),
            exact,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_sample_fits() {
        for fullest in [u64::MAX, 0xffff].map(Slots::decode) {
            assert!(fullest.count() <= MAX_SLOTS);
            assert_eq!(Slots::decode(fullest.encode()), fullest);
        }
        assert_eq!(Slots::default().count(), 1);
    }
}
