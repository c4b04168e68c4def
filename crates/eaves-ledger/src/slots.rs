//! A sample is one reading of everything that a run counts. This is where each count sits in it.

use core::ops::Range;

use crate::CounterSet;

pub const MAX_SLOTS: usize = 56;
pub const MAX_PMU_EVENTS: usize = 8;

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
    pub pmu_events: usize,
    pub exact: CounterSet,
}

impl Slots {
    pub const TICKS: usize = 0;

    /// In the order of [`crate::os::Usage`].
    pub fn usage_range(&self) -> Range<usize> {
        1..if self.usage { 1 + crate::os::USAGE_COUNTS } else { 1 }
    }

    pub fn migrations_range(&self) -> Range<usize> {
        let start = self.usage_range().end;
        start..start + usize::from(self.migrations)
    }

    /// Nanoseconds that the events were enabled, those of them spent waiting for a counter, and
    /// then each event's count.
    pub fn pmu_range(&self) -> Range<usize> {
        let start = self.migrations_range().end;
        start..if self.pmu_events == 0 { start } else { start + 2 + self.pmu_events }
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
            | (self.pmu_events as u64) << 8
            | self.exact.bits() << 16
    }

    pub(crate) fn decode(word: u64) -> Self {
        Self {
            usage: word & 1 != 0,
            migrations: word & 2 != 0,
            pmu_events: usize::from((word >> 8) as u8).min(MAX_PMU_EVENTS),
            exact: CounterSet::from_bits(word >> 16),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_sample_fits() {
        let fullest = Slots::decode(u64::MAX);
        assert!(fullest.count() <= MAX_SLOTS);
        assert_eq!(Slots::decode(fullest.encode()), fullest);
        assert_eq!(Slots::default().count(), 1);
    }
}
