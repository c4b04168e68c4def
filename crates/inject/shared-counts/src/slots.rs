//! A sample is one reading of everything that a run counts. This is where each count sits in it.

use core::ops::Range;

use crate::CounterSet;
use crate::events::MAX_EVENT_SLOTS;

pub const MAX_SLOTS: usize = 63;

pub type Sample = [u64; MAX_SLOTS];

/// Slot `n` is bit `n`.
pub type SlotSet = u64;

/// What a run counts. Samples hold only that, because markers copy and subtract every slot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Slots {
    /// CPU time, faults and context switches.
    pub usage: bool,
    /// Apart from `usage`, because reading it takes a file in `/proc`.
    pub migrations: bool,
    /// The slots of the events, of which an instrumented run has none.
    pub pmu: usize,
    pub exact: CounterSet,
}

impl Slots {
    pub const TICKS: usize = 0;

    /// In the order of [`eaves_sys::os::Usage`].
    pub fn usage_range(&self) -> Range<usize> {
        1..if self.usage { 1 + eaves_sys::os::USAGE_COUNTS } else { 1 }
    }

    pub fn migrations_range(&self) -> Range<usize> {
        let start = self.usage_range().end;
        start..start + usize::from(self.migrations)
    }

    /// Laid out as [`crate::events`] describes.
    pub fn pmu_range(&self) -> Range<usize> {
        let start = self.migrations_range().end;
        start..start + self.pmu
    }

    pub fn exact_range(&self) -> Range<usize> {
        let start = self.pmu_range().end;
        start..start + self.exact.len()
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
