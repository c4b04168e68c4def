//! The types that describe what one AArch64 instruction adds to the counters.

use eaves_shared_counts::{Counter, UnclassifiedKind};

use super::word::Word;
use crate::amounts::Amounts;

/// The sizes that differ between processors.
#[derive(Debug, Clone, Copy)]
pub struct Processor {
    /// The length of an SVE vector.
    pub vector_bytes: usize,
    /// The size of the block that `dc zva` clears.
    pub zeroed_bytes: usize,
}

/// The number of lanes that an SVE predicate has active when the instruction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ActiveLanes {
    pub predicate: usize,
    pub element_bytes: usize,
    /// Whether to count one fewer, but not below 0. That is the number of operations in a
    /// reduction.
    pub minus_one: bool,
}

impl ActiveLanes {
    /// Takes the instruction's governing predicate.
    pub fn of(word: Word, element_bytes: usize) -> Self {
        Self { predicate: word.bits(12, 10), element_bytes, minus_one: false }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub fixed: Amounts,
    pub lanes: Option<ActiveLanes>,
    /// The amounts that are multiplied by the run-time factor.
    pub scaled: Amounts,
}

impl Effects {
    pub fn mark_unknown(&mut self, gaps: &[UnclassifiedKind]) {
        gaps.iter().for_each(|&gap| self.fixed.add(Counter::Unclassified(gap), 1));
    }

    pub fn add_per(&mut self, lanes: ActiveLanes, counter: Counter, amount: usize) {
        self.lanes = Some(lanes);
        self.scaled.add(counter, amount);
    }
}
