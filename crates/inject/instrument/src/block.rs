//! Decides what code a block gets, and where.
//!
//! Whatever is constant is added once for the whole block. Only masks and repeat counts are read
//! instruction by instruction.

use alloc::vec::Vec;

use eaves_shared_counts::{Counter, CounterSet, Gap};
use iced_x86::{IcedError, Instruction, Mnemonic};

use crate::effects::{Amounts, Analysed, Factor};
use crate::emit::{Emitter, least_disturbing};

/// Adding to a counter in memory takes about six cycles before the next add can follow, which is
/// longer than a short vector loop's iteration. Such a loop is unrolled, to add once for several.
const UNROLLING: usize = 8;
/// In instructions.
const LONGEST_UNROLLED: usize = 80;

#[derive(Default)]
pub struct Plan {
    /// Code to insert before the instruction with this index, or after the last one.
    pub insertions: Vec<(usize, Vec<u8>)>,
    /// The instructions that spoil a figure of this run.
    pub gaps: Vec<(usize, Gap)>,
}

/// `repeat` adds a copy of a loop's body, given the code for leaving the loop after that copy.
pub fn plan(
    block: &[Analysed<'_>],
    kept: CounterSet,
    mut repeat: impl FnMut(&[u8]) -> bool,
) -> Result<Plan, IcedError> {
    let (mut plan, mut emitter) = (Plan::default(), Emitter::new(kept));
    let mut fixed = Amounts::default();
    let scratch = least_disturbing(block.iter().fold(0, |set, it| set | it.used_registers), 0);
    for (index, Analysed { effects, .. }) in block.iter().enumerate() {
        fixed.add_all(&effects.fixed);

        let spoils = |&gap: &Gap| {
            effects.fixed.of(Counter::Unclassified(gap)) != 0
                && kept.position(Counter::Unclassified(gap)).is_some()
        };
        plan.gaps.extend(Gap::ALL.into_iter().filter(spoils).map(|gap| (index, gap)));
        if let Some(factor) = effects.factor.filter(|_| emitter.keeps_any(&effects.scaled)) {
            emitter.add_scaled(&effects.scaled, factor, 1)?;
            plan.insertions.push((index, emitter.take()));
            if let Factor::Repeats { may_end_early: true, .. } = factor {
                // What is left of the count did not happen.
                emitter.add_scaled(&effects.scaled, factor, -1)?;
                plan.insertions.push((index + 1, emitter.take()));
            }
        }
    }
    if emitter.keeps_any(&fixed) {
        if plan.insertions.is_empty() && is_vector_loop(block) {
            let once = fixed;
            for _ in 1..UNROLLING.min(LONGEST_UNROLLED / block.len()) {
                emitter.add_keeping_flags(&fixed, scratch)?;
                if !repeat(&emitter.take()) {
                    break;
                }
                fixed.add_all(&once);
            }
        }
        let flags_are_dead = block.iter().position(|it| overwrites_all_flags(it.instruction));
        match flags_are_dead {
            Some(_) => emitter.add_changing_flags(&fixed)?,
            None => emitter.add_keeping_flags(&fixed, scratch)?,
        }
        plan.insertions.push((flags_are_dead.unwrap_or(0), emitter.take()));
    }
    Ok(plan)
}

/// Other loops often end after an iteration or two, and then unrolling only costs.
fn is_vector_loop(block: &[Analysed<'_>]) -> bool {
    is_loop(block) && block.iter().any(|it| it.instruction.op0_register().is_vector_register())
}

/// Whether it ends in a conditional jump to its own start.
pub fn is_loop(block: &[Analysed<'_>]) -> bool {
    block.last().map(|last| last.instruction).is_some_and(|last| {
        last.is_jcc_short_or_near() && last.near_branch_target() == block[0].instruction.ip()
    })
}

/// Shifts are not among these: by zero places they change nothing.
pub fn overwrites_all_flags(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(instruction.mnemonic(), Add | Sub | Cmp | Test | And | Or | Xor | Neg | Ptest | Vptest)
        || matches!(
            instruction.mnemonic(),
            Comisd | Comiss | Ucomisd | Ucomiss | Vcomisd | Vcomiss | Vucomisd | Vucomiss
        )
}
