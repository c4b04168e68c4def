//! Finds a nest's main loop among the loops of an assembly listing.

use std::ops::RangeInclusive;

use eaves_result::Architecture;
use eaves_source::{Access, Nest};

use super::compiled_loop::CompiledLoop;
use super::instruction::{ControlFlow, Instruction};
use super::listing::{Listing, read};
use super::trips::{self, TripSize};
use crate::work::Work;

/// These are called only for the square root of a negative number, or a complex product that is NaN.
const SLOW_PATH_CALLS: [&str; 3] = ["sqrt", "__muldc3", "__mulsc3"];

/// Why a listing has no loop that can be analysed for a nest.
#[derive(Debug, Clone, thiserror::Error)]
pub enum LoopError {
    #[error("the compiler replaced the loop by a call to {0}")]
    ReplacedByCall(String),
    #[error("the compiler removed the loop, fully unrolled it, or replaced it by a call")]
    NoLoop,
    #[error("the unroll factor of the compiled loop could not be determined")]
    UnknownUnrolling,
    #[error("the compiler fully unrolled the vectorised loop")]
    OnlyRemainder,
}

/// Among the innermost loops that come from these lines, finds the one with the most iterations per
/// trip. The others are remainder loops, and fallback versions for arrays that alias.
pub fn main_loop(
    listing: &str,
    architecture: Architecture,
    file: &str,
    lines: &RangeInclusive<u32>,
    nest: &Nest,
    work: &Work,
) -> Result<CompiledLoop, LoopError> {
    let Listing { instructions, labels } = read(listing, architecture, file, lines);
    let target = |instruction: &Instruction| match &instruction.flow {
        ControlFlow::Branch(label) | ControlFlow::Jump(label) => labels.get(label).copied(),
        _ => None,
    };
    let bodies = instructions.iter().enumerate().filter_map(|(end, last)| {
        let start = target(last)
            .filter(|&start| start <= end && matches!(last.flow, ControlFlow::Branch(_)))?;
        let is_plain =
            (start..end).all(|at| match (&instructions[at].flow, target(&instructions[at])) {
                (ControlFlow::Return, _) => false,
                (ControlFlow::Jump(_), to) => to.is_some_and(|to| (at + 1..=end).contains(&to)),
                (_, to) => to.is_none_or(|to| to > at || to <= start),
            });
        is_plain
            .then(|| usual_path(&instructions[start..=end], |it| target(it)?.checked_sub(start)))
    });
    let own: Vec<_> = bodies
        .filter(|body| 4 * body.iter().filter(|it| it.is_from_loop_lines).count() >= body.len())
        .collect();
    let replaces_loop = |it: &Instruction| match &it.flow {
        ControlFlow::Jump(name) => name.starts_with("mem"),
        _ => it.callee().is_some_and(|name| name.starts_with("mem")),
    };
    let is_alone =
        own.len() == 1 && !instructions.iter().any(|it| it.is_from_loop_lines && replaces_loop(it));
    let counted = own.iter().filter_map(|body| Some((trips::trip(body, nest, work)?, &body[..])));
    // A version never runs if one of its trips does more iterations than the loop has.
    let runs = |trip: &TripSize| {
        let around = trip.depth.checked_sub(1).map_or(1.0, |outer| nest.runs_of(outer));
        f64::from(trip.iterations) <= nest.iterations() / around
    };
    let overlaps = overwrites_its_constant(nest);
    let rank = |(trip, body): &(TripSize, &[Instruction])| {
        let most = i64::from(trip.iterations);
        (
            runs(trip),
            if runs(trip) && !overlaps { most } else { -most },
            std::cmp::Reverse(body.len()),
        )
    };
    let callee = |body: &[Instruction]| body.iter().find_map(Instruction::callee).map(String::from);
    let Some((TripSize { iterations, depth }, body)) = counted.max_by_key(rank) else {
        return match own.iter().find_map(|body| Some((callee(body)?, body))) {
            Some((name, _)) if name.starts_with("mem") => Err(LoopError::ReplacedByCall(name)),
            // The callee's work is not visible, so such a loop may match no number of iterations.
            Some((name, body)) => Ok(CompiledLoop {
                instructions: body.clone(),
                iterations: 1,
                depth: nest.loops.len() - 1,
                callee: Some(name),
                is_alone,
            }),
            None if own.is_empty() => Err(LoopError::NoLoop),
            None => Err(LoopError::UnknownUnrolling),
        };
    };
    if is_only_a_remainder(&instructions, &own, work) {
        return Err(LoopError::OnlyRemainder);
    }
    Ok(CompiledLoop {
        instructions: body.to_vec(),
        iterations,
        depth,
        callee: callee(body),
        is_alone,
    })
}

/// Whether whole iterations run outside these loops in wider vectors, which makes them remainder loops.
fn is_only_a_remainder(all: &[Instruction], loops: &[Vec<Instruction>], work: &Work) -> bool {
    let lanes = |it: &Instruction| it.arithmetic.map_or(0, |it| it.lanes);
    let in_loops = loops.iter().flatten().map(lanes).max().unwrap_or(0);
    let wider = all.iter().filter(|it| it.is_from_loop_lines && lanes(it) > in_loops);
    let widest = wider.clone().map(lanes).max().unwrap_or(0);
    widest * work.flops() > 0
        && wider.map(|it| it.flops).sum::<i64>() >= 2 * i64::from(widest * work.flops())
}

/// A loop's body without the slow paths that lead to one of the [`SLOW_PATH_CALLS`].
fn usual_path(
    body: &[Instruction],
    target: impl Fn(&Instruction) -> Option<usize>,
) -> Vec<Instruction> {
    let is_rare = |it: &Instruction| {
        it.callee().is_some_and(|name| {
            SLOW_PATH_CALLS.iter().any(|rare| name.trim_end_matches('f') == *rare)
        })
    };
    let (mut path, mut at) = (Vec::new(), 0);
    while let Some(instruction) = body.get(at) {
        let skipped = target(instruction).and_then(|to| body.get(at + 1..to)).unwrap_or_default();
        let is_short = skipped.iter().filter(|it| it.flow == ControlFlow::Call).count() == 1;
        at += 1 + if is_short && skipped.iter().any(is_rare) { skipped.len() } else { 0 };
        path.extend((!is_rare(instruction)).then(|| instruction.clone()));
    }
    path
}

/// Whether the innermost loop stores to an element that all its iterations load. Compiled code checks
/// for that at run time, and then takes its scalar version.
fn overwrites_its_constant(nest: &Nest) -> bool {
    let is_overwritten = |load: &Access| {
        nest.inner_accesses()
            .any(|it| it.writes && it.array == load.array && nest.inner_stride(it) != 0)
    };
    nest.inner_accesses().any(|it| !it.writes && nest.inner_stride(it) == 0 && is_overwritten(it))
        && nest.dependence(nest.loops.len() - 1).is_some()
}
