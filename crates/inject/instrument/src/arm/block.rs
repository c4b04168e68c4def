//! Decides what code a block gets, and where.
//!
//! Whatever is constant is added once, at the block's start. Active lanes are counted once for all
//! the instructions that share a predicate.
//!
//! A store between an exclusive load and its store could make that fail for ever. The engine turns
//! such pairs into compare-and-swap (its `-ldstex2cas`), so code may go anywhere.

use alloc::vec::Vec;

use eaves_shared_counts::{Counter, Gap};

use super::effects::{Effects, Lanes, Processor};
use super::emit::Emitter;
use super::word::{Word, is};
use crate::amounts::Amounts;

#[derive(Default)]
pub struct Plan {
    /// Code to insert before the instruction with this index.
    pub insertions: Vec<(usize, Vec<u32>)>,
    /// The instructions that spoil a figure of this run.
    pub gaps: Vec<(usize, Gap)>,
}

pub fn plan(block: &[Word], processor: Processor, emitter: Emitter) -> Plan {
    let (mut plan, mut fixed) = (Plan::default(), Amounts::default());
    let mut scaled: Vec<(usize, Lanes, Amounts)> = Vec::new();
    // From this entry on, the predicates still have the values that were counted.
    let mut current = 0;
    for (index, &word) in block.iter().enumerate() {
        let effects = Effects::of(word, processor);
        fixed.add_all(&effects.fixed);
        let spoils = |&gap: &Gap| {
            let counter = Counter::Unclassified(gap);
            effects.fixed.of(counter) != 0 && emitter.kept.position(counter).is_some()
        };
        plan.gaps.extend(Gap::ALL.into_iter().filter(spoils).map(|gap| (index, gap)));
        match effects.lanes {
            Some(lanes) => match scaled[current..].iter_mut().find(|entry| entry.1 == lanes) {
                Some((.., amounts)) => amounts.add_all(&effects.scaled),
                None => scaled.push((index, lanes, effects.scaled)),
            },
            None if may_write_predicate(word) => current = scaled.len(),
            None => {}
        }
    }
    let scaled = scaled.iter().map(|(index, lanes, sum)| (*index, emitter.add(sum, Some(*lanes))));
    plan.insertions.extend(scaled.chain([(0, emitter.add(&fixed, None))]));
    plan
}

/// Any instruction of SVE or SME, except SVE's integer and indexed arithmetic; `smstart`, `smstop`.
fn may_write_predicate(word: Word) -> bool {
    is!(word, "... 00" | "1101010100 0 00 011 0100") && !is!(word, "00000100" | "01.00100")
}
