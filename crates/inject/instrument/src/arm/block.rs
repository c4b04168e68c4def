//! Decides which counting code an AArch64 basic block gets, and where it goes.
//!
//! Constant amounts are added once, at the block's start. Active lanes are counted once for all
//! instructions that share a predicate.
//!
//! A store between an exclusive load and its exclusive store could make the pair fail for ever. But
//! the engine turns such pairs into compare-and-swap (its `-ldstex2cas`), so code may go anywhere.

use alloc::vec::Vec;

use eaves_shared_counts::{Counter, UnclassifiedKind};

use super::effects::{ActiveLanes, Effects, Processor};
use super::emit::Emitter;
use super::word::{Word, is};
use crate::amounts::Amounts;
use crate::overhead;
use crate::plan::{Insertion, Plan, Unclassified};

/// The amounts of consecutive instructions that share a predicate.
struct Predicated {
    /// The index of the first of these instructions.
    first: usize,
    lanes: ActiveLanes,
    amounts: Amounts,
}

pub fn plan(block: &[Word], processor: Processor, emitter: Emitter) -> Plan<u32> {
    let (mut plan, mut fixed) = (Plan::default(), Amounts::default());
    let mut scaled: Vec<Predicated> = Vec::new();
    // From this entry on, the predicates still have the values that were counted.
    let mut current = 0;
    for (index, &word) in block.iter().enumerate() {
        let effects = Effects::of(word, processor);
        fixed.add_all(&effects.fixed);
        let is_unknown = |&gap: &UnclassifiedKind| {
            let counter = Counter::Unclassified(gap);
            effects.fixed.of(counter) != 0 && emitter.enabled.position(counter).is_some()
        };
        plan.unclassified.extend(
            UnclassifiedKind::ALL
                .into_iter()
                .filter(is_unknown)
                .map(|gap| Unclassified { index, gap }),
        );
        match effects.lanes {
            Some(lanes) => match scaled[current..].iter_mut().find(|entry| entry.lanes == lanes) {
                Some(entry) => entry.amounts.add_all(&effects.scaled),
                None => scaled.push(Predicated { first: index, lanes, amounts: effects.scaled }),
            },
            None if may_write_predicate(word) => current = scaled.len(),
            None => {}
        }
    }
    let updates = scaled.iter().map(|entry| emitter.add(&entry.amounts, Some(entry.lanes)).len());
    let added = updates.sum::<usize>() + emitter.add(&fixed, None).len();
    fixed.add(Counter::AddedWork, added + branch_work(block));
    let scaled = scaled.iter().map(|entry| Insertion {
        before: entry.first,
        code: emitter.add(&entry.amounts, Some(entry.lanes)),
    });
    plan.insertions
        .extend(scaled.chain([Insertion { before: 0, code: emitter.add(&fixed, None) }]));
    plan
}

fn branch_work(block: &[Word]) -> usize {
    const WORD_BYTES: u64 = 4;
    let Some(&last) = block.last() else { return 0 };
    let (shift, bits) = match () {
        () if is!(last, "1101011") => return Counter::INDIRECT_BRANCH_WORK,
        () if is!(last, "000101") => (0, 26),
        () if is!(last, "01010100" | ".011010") => (5, 19),
        () if is!(last, ".011011") => (5, 14),
        () => return 0,
    };
    let distance = (last.0 << (32 - shift - bits)) as i32 >> (32 - bits);
    let words_before = u64::try_from(-distance).ok().filter(|&words| words >= block.len() as u64);
    words_before.map_or(0, |words| overhead::loop_work(WORD_BYTES * words))
}

/// This holds for `smstart`, `smstop` and all of SVE and SME, except SVE's integer and indexed
/// arithmetic.
fn may_write_predicate(word: Word) -> bool {
    is!(word, "... 00" | "1101010100 0 00 011 0100") && !is!(word, "00000100" | "01.00100")
}
