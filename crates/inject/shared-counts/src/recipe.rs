//! How a quantity follows from a region's slots, so that `eaves_read` gives a program the figure
//! that the report shows.

use crate::events::{Layout, Share};
use crate::{Sample, SlotSet};

pub const MAX_TERMS: usize = 16;

/// For what the kernel or instrumentation counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Recipe {
    /// The slots to add up.
    pub sum: SlotSet,
    /// Slots that must be zero: unclassified instructions.
    pub spoilers: SlotSet,
    /// Counts per unit of the quantity: 10⁹ for seconds that are kept in nanoseconds.
    pub per_unit: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Whole(f64),
    Spoiled,
    Unread,
}

impl Recipe {
    /// `unread` holds the slots for which some reading failed.
    pub fn apply(&self, counts: &Sample, unread: SlotSet) -> Reading {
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
        Reading::Whole(sum(self.sum) as f64 / self.per_unit as f64)
    }
}

/// For a weighted sum of hardware events.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct EventRecipe {
    /// Slots among the events', and their weights. Unused terms weigh 0.
    pub terms: [(usize, f64); MAX_TERMS],
    /// A bit for each set that must not have run: the witnesses of kinds of core that cannot count it.
    pub barred: u64,
}

impl EventRecipe {
    /// `counts` are the events' slots.
    pub fn apply(&self, layout: &Layout, counts: &[u64]) -> Option<f64> {
        let has_run = |set: usize| self.barred >> set & 1 != 0 && layout.times(set, counts).1 != 0;
        if (0..layout.sets().count()).any(has_run) {
            return None;
        }
        let term = |&(slot, weight): &(usize, f64)| match layout.share(slot, counts) {
            Share::All => Some(weight * counts[slot] as f64),
            Share::Part(share) => Some(weight * counts[slot] as f64 / share),
            Share::Nothing | Share::Unknown => None,
        };
        self.terms
            .iter()
            .filter(|&&(_, weight)| weight != 0.0)
            .try_fold(0.0, |sum, it| Some(sum + term(it)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Set;

    #[test]
    fn an_event_is_scaled_by_its_share_and_never_zero_for_want_of_a_counter() {
        let layout = Layout::new([Set { events: 1, ..Set::default() }; 2]).unwrap();
        let mut recipe = EventRecipe::default();
        recipe.terms[..2].copy_from_slice(&[(2, 1.0), (5, 4.0)]);
        let value =
            |recipe: EventRecipe, waiting| recipe.apply(&layout, &[1000, 0, 7, 1000, waiting, 50]);
        assert_eq!(
            [0, 750, 1000].map(|waiting| value(recipe, waiting)),
            [Some(207.0), Some(807.0), None]
        );
        assert_eq!(value(EventRecipe { barred: 0b10, ..recipe }, 0), None);
    }
}
