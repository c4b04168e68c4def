//! How a quantity is computed from a region's slots, so that `eaves_read` gives a program the
//! figure that the report shows.

use crate::events::{Layout, Share};
use crate::{Sample, SlotSet};

pub const MAX_TERMS: usize = 16;

/// A sum of slots that the kernel or the instrumentation counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Recipe {
    /// The slots to add up.
    pub sum: SlotSet,
    /// The slots of unclassified instructions. The quantity is unavailable unless they are zero.
    pub unclassified: SlotSet,
    /// The counts per unit of the quantity, such as 10⁹ for seconds that are kept in nanoseconds.
    pub per_unit: u64,
}

/// The result of a [`Recipe`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Complete(f64),
    /// Unclassified instructions ran, so the sum may be incomplete.
    Incomplete,
    /// One of the slots could not be read.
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
        if (self.sum | self.unclassified) & unread != 0 {
            return Reading::Unread;
        }
        if sum(self.unclassified) != 0 {
            return Reading::Incomplete;
        }
        Reading::Complete(sum(self.sum) as f64 / self.per_unit as f64)
    }
}

/// A weighted sum of hardware events.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct EventRecipe {
    /// Each term's slot, counted from the first event slot, and its weight. Unused terms have
    /// weight 0.
    pub terms: [(usize, f64); MAX_TERMS],
    /// A bit for each set that must not have run. These are the reference sets of the kinds of core
    /// that cannot count the quantity.
    pub forbidden_sets: u64,
}

impl EventRecipe {
    /// Computes the sum from the events' slots, scaled for multiplexing.
    pub fn apply(&self, layout: &Layout, counts: &[u64]) -> Option<f64> {
        let has_run =
            |set: usize| self.forbidden_sets >> set & 1 != 0 && layout.running_ns(set, counts) != 0;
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
            .try_fold(0.0, |sum, next| Some(sum + term(next)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Set;

    #[test]
    fn a_multiplexed_event_is_scaled_and_an_unscheduled_one_is_unavailable() {
        let layout = Layout::new([Set { events: 1, ..Set::default() }; 2]).unwrap();
        let mut recipe = EventRecipe::default();
        recipe.terms[..2].copy_from_slice(&[(2, 1.0), (5, 4.0)]);
        let value =
            |recipe: EventRecipe, waiting| recipe.apply(&layout, &[1000, 0, 7, 1000, waiting, 50]);
        assert_eq!(
            [0, 750, 1000].map(|waiting| value(recipe, waiting)),
            [Some(207.0), Some(807.0), None]
        );
        assert_eq!(value(EventRecipe { forbidden_sets: 0b10, ..recipe }, 0), None);
    }
}
