//! A thread's counts as they are stored, before they become figures.

use eaves_result::Problem;
use eaves_shared_counts::{MAX_SLOTS, Sample, SlotSet, Slots, Totals};

/// One thread's raw counts, in a region or over its life.
#[derive(Clone)]
pub struct RawCounts {
    pub calls: u64,
    pub counts: Sample,
    /// The slots that hold no count, each set with its cause.
    pub missing: Vec<(SlotSet, &'static Problem)>,
}

impl RawCounts {
    pub fn new(calls: u64) -> Self {
        Self { calls, counts: [0; MAX_SLOTS], missing: Vec::new() }
    }

    pub fn of(totals: &Totals) -> Self {
        Self { calls: totals.calls, counts: totals.counts, missing: Vec::new() }
    }

    /// Stores counts in these slots, or notes why there are none.
    pub fn fill(
        &mut self,
        slots: std::ops::Range<usize>,
        counts: Result<&[u64], &'static Problem>,
    ) {
        match counts {
            Ok(counts) => self.counts[slots.clone()].copy_from_slice(&counts[..slots.len()]),
            Err(cause) => self.missing.push((Slots::set_of(slots), cause)),
        }
    }

    /// Why any of these slots has no count.
    pub fn why_missing(&self, slots: SlotSet) -> Option<&'static Problem> {
        self.missing.iter().find(|(gap, _)| gap & slots != 0).map(|&(_, cause)| cause)
    }

    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.wrapping_add(other.calls);
        self.counts
            .iter_mut()
            .zip(other.counts)
            .for_each(|(sum, count)| *sum = sum.wrapping_add(count));
        self.missing.extend(&other.missing);
    }
}
