//! Decides which counting code an x86-64 basic block gets, and where it goes.
//!
//! Constant amounts are added once for the whole block. Only masks and the counts of string
//! instructions are read instruction by instruction.

use eaves_shared_counts::{Counter, CounterSet, UnclassifiedKind};
use iced_x86::{IcedError, Instruction, Mnemonic};

use super::analysis::AnalysedInstruction;
use super::effects::Factor;
use super::emit::Emitter;
use super::flops;
use crate::amounts::Amounts;
use crate::overhead;
use crate::plan::{Insertion, Plan, Unclassified};

/// Successive adds to a counter in memory are about six cycles apart, which is longer than an
/// iteration of a short vector loop. Such a loop is unrolled, so that several iterations share one
/// add.
const UNROLL_FACTOR: usize = 8;
const MAX_UNROLLED_INSTRUCTIONS: usize = 80;

/// The added work of leaving an unrolled loop in the middle, and of counting by a mask.
const LOOP_EXIT_WORK: usize = 3;
const SCALED_ADD_WORK: usize = 12;
/// A short vector loop keeps the core so busy that it hides less of the added work.
const UNROLLED_WEIGHT: usize = 2;

/// A quick test that spares most blocks their analysis when only FLOPs are counted.
pub fn counts_nothing(block: &[Instruction], enabled: CounterSet) -> bool {
    enabled.has_only_flops()
        && !block.iter().any(flops::may_count)
        && (enabled.position(Counter::AddedWork).is_none()
            || loop_work(&block[0], &block[block.len() - 1]) == 0)
}

/// The work that the engine adds to a loop of several blocks, if this block closes one. The engine counts its
/// lookups of indirect branches itself.
fn loop_work(first: &Instruction, last: &Instruction) -> usize {
    let is_jump = last.is_jcc_short_or_near() || last.is_jmp_short_or_near();
    match is_jump && last.near_branch_target() < first.ip() {
        true => overhead::loop_work(last.ip() - last.near_branch_target()),
        false => 0,
    }
}

/// `unroll` adds a copy of a loop's body, given the code to run if the loop ends after that copy.
pub fn plan(
    block: &[AnalysedInstruction<'_>],
    enabled: CounterSet,
    mut unroll: impl FnMut(&[u8]) -> bool,
) -> Result<Plan, IcedError> {
    let (mut plan, mut emitter) =
        (Plan::default(), Emitter::new(enabled, block[0].instruction.ip()));
    let mut fixed = Amounts::default();
    let scratch = emitter.scratch_register(block.iter().fold(0, |set, it| set | it.used_registers));
    for (index, AnalysedInstruction { effects, .. }) in block.iter().enumerate() {
        fixed.add_all(&effects.fixed);

        let is_unknown = |&gap: &UnclassifiedKind| {
            effects.fixed.of(Counter::Unclassified(gap)) != 0
                && enabled.position(Counter::Unclassified(gap)).is_some()
        };
        plan.unclassified.extend(
            UnclassifiedKind::ALL
                .into_iter()
                .filter(is_unknown)
                .map(|gap| Unclassified { index, gap }),
        );
        if let Some(factor) =
            effects.factor.filter(|_| emitter.changes_any_counter(&effects.scaled))
        {
            emitter.add_scaled(&effects.scaled, factor, 1)?;
            fixed.add(Counter::AddedWork, SCALED_ADD_WORK);
            plan.insertions.push(Insertion { before: index, code: emitter.take() });
            if let Factor::Repeats { may_end_early: true, .. } = factor {
                // The iterations that remain in the count register did not run.
                emitter.add_scaled(&effects.scaled, factor, -1)?;
                plan.insertions.push(Insertion { before: index + 1, code: emitter.take() });
            }
        }
    }
    fixed.add(
        Counter::AddedWork,
        loop_work(block[0].instruction, block[block.len() - 1].instruction),
    );
    if emitter.changes_any_counter(&fixed) {
        // The adds of an unrolled loop cost the same however many iterations share them.
        let mut adds = emitter.changed_counters(&fixed) + 1;
        let with_cost = |mut amounts: Amounts, work: usize| {
            amounts.add(Counter::AddedWork, work);
            amounts
        };
        if plan.insertions.is_empty() && is_vector_loop(block) {
            let once = fixed;
            for _ in 1..UNROLL_FACTOR.min(MAX_UNROLLED_INSTRUCTIONS / block.len()) {
                emitter.add_keeping_flags(
                    &with_cost(fixed, UNROLLED_WEIGHT * (LOOP_EXIT_WORK + 2 * adds)),
                    scratch,
                )?;
                if !unroll(&emitter.take()) {
                    break;
                }
                fixed.add_all(&once);
            }
            adds *= UNROLLED_WEIGHT;
        }
        let flags_are_dead = block.iter().position(|it| overwrites_all_flags(it.instruction));
        match flags_are_dead {
            Some(_) => emitter.add_changing_flags(&with_cost(fixed, adds))?,
            None => emitter.add_keeping_flags(&with_cost(fixed, 2 * adds), scratch)?,
        }
        plan.insertions
            .push(Insertion { before: flags_are_dead.unwrap_or(0), code: emitter.take() });
    }
    Ok(plan)
}

/// Only vector loops are unrolled. Others often end after an iteration or two, and would get
/// slower.
fn is_vector_loop(block: &[AnalysedInstruction<'_>]) -> bool {
    is_loop(block) && block.iter().any(|it| it.instruction.op0_register().is_vector_register())
}

/// Whether the block ends in a conditional jump to its own start.
pub fn is_loop(block: &[AnalysedInstruction<'_>]) -> bool {
    block.last().map(|last| last.instruction).is_some_and(|last| {
        last.is_jcc_short_or_near() && last.near_branch_target() == block[0].instruction.ip()
    })
}

/// Shifts do not count, because a shift by zero leaves the flags unchanged.
pub fn overwrites_all_flags(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(instruction.mnemonic(), Add | Sub | Cmp | Test | And | Or | Xor | Neg | Ptest | Vptest)
        || matches!(
            instruction.mnemonic(),
            Comisd | Comiss | Ucomisd | Ucomiss | Vcomisd | Vcomiss | Vucomisd | Vucomiss
        )
}
