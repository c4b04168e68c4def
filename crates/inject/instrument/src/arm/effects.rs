//! What one instruction adds to the counters.

use eaves_shared_counts::{Counter, Gap};

use super::word::{Word, is};
use super::{accesses, flops};
use crate::amounts::Amounts;

/// The sizes that differ between processors.
#[derive(Debug, Clone, Copy)]
pub struct Processor {
    /// Of SVE.
    pub vector_bytes: usize,
    /// What `dc zva` clears.
    pub zeroed_bytes: usize,
}

/// The lanes that an SVE predicate has active when the instruction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lanes {
    pub predicate: usize,
    pub element_bytes: usize,
    /// One fewer, unless there are none: the operations that reduce them to one value.
    pub but_one: bool,
}

impl Lanes {
    /// By the instruction's governing predicate.
    pub fn of(word: Word, element_bytes: usize) -> Self {
        Self { predicate: word.bits(12, 10), element_bytes, but_one: false }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effects {
    pub fixed: Amounts,
    pub lanes: Option<Lanes>,
    /// Multiplied by the lanes.
    pub scaled: Amounts,
}

impl Effects {
    pub fn of(word: Word, processor: Processor) -> Self {
        let mut effects = Self::default();
        effects.fixed.add(Counter::Instructions, 1);
        if is_opaque(word) {
            effects.leave(&Gap::ALL);
            return effects;
        }
        effects.fixed.add(Counter::Branches, is_branch(word).into());
        flops::count(word, processor, &mut effects);
        accesses::count(word, processor, &mut effects);
        effects
    }

    pub fn leave(&mut self, gaps: &[Gap]) {
        gaps.iter().for_each(|&gap| self.fixed.add(Counter::Unclassified(gap), 1));
    }

    pub fn add_per(&mut self, lanes: Lanes, counter: Counter, amount: usize) {
        self.lanes = Some(lanes);
        self.scaled.add(counter, amount);
    }
}

fn is_opaque(word: Word) -> bool {
    // SME, and groups that are unallocated.
    is!(word, "1.. 0000" | "... 00.1" | ".11 101")
        // `smstart`, after which vectors have another length.
        || is!(word, "1101010100 0 00 011 0100 0.11 011 11111")
        // Floating-point atomics.
        || is!(word, ".. 111 1 00 .. 1 ..... .... 00")
}

fn is_branch(word: Word) -> bool {
    // Immediate; on a register's value or bit; on a condition; to a register.
    is!(word, ".00 101" | ".01 101" | "010 101" | "110 101 1")
}
