//! Classifies an AArch64 instruction: what it adds to the counters.

use eaves_shared_counts::{Counter, UnclassifiedKind};

use super::effects::{Effects, Processor};
use super::word::{Word, is};
use super::{accesses, flops};

impl Effects {
    pub fn of(word: Word, processor: Processor) -> Self {
        let mut effects = Self::default();
        effects.fixed.add(Counter::Instructions, 1);
        if is_unclassifiable(word) {
            effects.mark_unknown(&UnclassifiedKind::ALL);
            return effects;
        }
        effects.fixed.add(Counter::Branches, is_branch(word).into());
        flops::count(word, processor, &mut effects);
        accesses::count(word, processor, &mut effects);
        effects
    }
}

fn is_unclassifiable(word: Word) -> bool {
    // SME, and groups that are unallocated.
    is!(word, "1.. 0000" | "... 00.1" | ".11 101")
        // `smstart`, after which vectors have another length.
        || is!(word, "1101010100 0 00 011 0100 0.11 011 11111")
        // Floating-point atomics.
        || is!(word, ".. 111 1 00 .. 1 ..... .... 00")
}

fn is_branch(word: Word) -> bool {
    // The branches are: immediate, on a register's value or bit, on a condition, and to a register.
    is!(word, ".00 101" | ".01 101" | "010 101" | "110 101 1")
}
