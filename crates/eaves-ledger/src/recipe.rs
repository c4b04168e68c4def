//! How a quantity follows from a region's slots. eaves and `eaves_read` both use it, so a program
//! reads the figure that the report shows.

use crate::{Sample, SlotSet, Slots};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Recipe {
    /// The slots to add up.
    pub sum: SlotSet,
    /// Slots that must be zero: unclassified instructions, or time that may not be scaled.
    pub spoilers: SlotSet,
    /// Counts per unit of the quantity: 10⁹ for seconds that are kept in nanoseconds.
    pub per_unit: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Whole(f64),
    /// Extrapolated from the share of the time for which the event had a counter.
    Scaled {
        value: f64,
        share: f64,
    },
    NeverScheduled,
    Spoiled,
    Unread,
}

impl Recipe {
    /// `unread` holds the slots for which some reading failed.
    pub fn apply(&self, slots: &Slots, counts: &Sample, unread: SlotSet) -> Reading {
        let sum = |set: SlotSet| -> u128 {
            counts
                .iter()
                .enumerate()
                .filter(|(slot, _)| set >> slot & 1 != 0)
                .map(|(_, &count)| u128::from(count))
                .sum()
        };
        if (self.sum | self.spoilers) & unread != 0 {
            return Reading::Unread;
        }
        if sum(self.spoilers) != 0 {
            return Reading::Spoiled;
        }
        let value = sum(self.sum) as f64 / self.per_unit as f64;
        let pmu = slots.pmu_range();
        if self.sum & Slots::set_of(pmu.clone()) == 0 {
            return Reading::Whole(value);
        }
        match (counts[pmu.start], counts[pmu.start + 1]) {
            (_, 0) => Reading::Whole(value),
            (enabled, waiting) if waiting >= enabled => Reading::NeverScheduled,
            (enabled, waiting) => {
                let share = (enabled - waiting) as f64 / enabled as f64;
                Reading::Scaled { value: value / share, share }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAX_SLOTS;

    fn event(enabled: u64, waiting: u64, count: u64, unread: SlotSet) -> Reading {
        let mut counts = [0; MAX_SLOTS];
        counts[1..4].copy_from_slice(&[enabled, waiting, count]);
        let recipe = Recipe { sum: 1 << 3, spoilers: 0, per_unit: 1 };
        recipe.apply(&Slots { pmu_events: 1, ..Slots::default() }, &counts, unread)
    }

    #[test]
    fn an_event_is_scaled_by_its_share_and_never_zero_for_want_of_a_counter() {
        assert_eq!(event(1000, 0, 50, 0), Reading::Whole(50.0));
        assert_eq!(event(1000, 750, 50, 0), Reading::Scaled { value: 200.0, share: 0.25 });
        assert_eq!(event(1000, 1000, 0, 0), Reading::NeverScheduled);
        assert_eq!(event(1000, 0, 50, 1 << 3), Reading::Unread);
    }
}
