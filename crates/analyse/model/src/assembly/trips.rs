//! Finds how many source iterations one trip of a compiled loop does, through vectorisation and
//! unrolling.

use std::collections::HashSet;

use eaves_source::{Access, Nest};

use super::instruction::Instruction;
use super::linear::LinearForm;
use super::registers::Registers;
use crate::work::{Work, moving_accesses};

/// No compiler unrolls further than this. A larger figure would mean
/// that an outer loop was mistaken for the inner one.
const MAX_ITERATIONS: i64 = 1024;
/// Compilers remove some operations and add others, but never change the work by more than this factor.
const MAX_WORK_RATIO: f64 = 4.5;

/// The part of a nest that one trip does.
#[derive(Debug, Clone, Copy)]
pub struct TripSize {
    pub iterations: u32,
    /// The depth of the source loop that it stands for. Deeper loops were fully unrolled.
    pub depth: usize,
}

/// An instruction whose address changes from trip to trip.
struct MovingAccess<'a> {
    instruction: &'a Instruction,
    /// The bytes by which the address moves per trip, if that is a constant.
    advance: Option<i64>,
}

/// The strides of the addresses give the candidates, and the amount of work decides among them.
pub fn trip(body: &[Instruction], nest: &Nest, work: &Work) -> Option<TripSize> {
    let mut registers = Registers::default();
    let addresses: Vec<_> = body.iter().map(|it| registers.run(it)).collect();
    // If arrays may alias, an element that is assigned twice is also stored twice.
    let mut places = HashSet::new();
    let mut is_repeated = |instruction: &Instruction, address: &Option<LinearForm>| {
        instruction.stored_bytes > 0
            && address.as_ref().is_some_and(|place| !places.insert(place.clone()))
    };
    // An address with a stride that is known only at run time counts as moving.
    let moving: Vec<MovingAccess> = body
        .iter()
        .zip(&addresses)
        .filter(|(instruction, address)| {
            instruction.address.is_some() && !is_repeated(instruction, address)
        })
        .map(|(instruction, address)| MovingAccess {
            instruction,
            advance: address.as_ref().and_then(|it| registers.advance(it)),
        })
        .filter(|access| access.advance != Some(0))
        .collect();
    let (flops, bytes) = (
        body.iter().map(|it| it.flops).sum::<i64>(),
        moving
            .iter()
            .map(|it| it.instruction.loaded_bytes + it.instruction.stored_bytes)
            .sum::<i64>(),
    );
    let log_work_ratio = |trip: &TripSize| {
        let (done, expected) = match work.flops() {
            0 => (bytes, work.bytes),
            own => (flops, own),
        };
        (done as f64 / f64::from(expected) / f64::from(trip.iterations)).ln()
    };
    let inner = nest.loops.len() - 1;
    let candidates = (0..=inner).rev().filter_map(|depth| {
        let iterations = match depth == inner {
            true => of_inner(&moving, nest, work, flops)?,
            false => of_outer(&moving, nest, depth)?,
        };
        Some(TripSize { iterations: u32::try_from(iterations).ok()?, depth })
    });
    // A loop with too little arithmetic is one of the parts that loop fission made. Too few bytes
    // mean less, because registers keep values for later iterations.
    let plausible = |it: &TripSize| {
        let least = if it.depth == inner && work.flops() == 0 {
            f64::NEG_INFINITY
        } else {
            -MAX_WORK_RATIO.ln()
        };
        (least..=MAX_WORK_RATIO.ln()).contains(&log_work_ratio(it))
    };
    candidates
        .filter(plausible)
        .min_by(|a, b| log_work_ratio(a).abs().total_cmp(&log_work_ratio(b).abs()))
}

/// The number of iterations with these strides that move the addresses as far as one trip does.
fn along(moving: &[MovingAccess], strides: &[i64]) -> Option<i64> {
    let known: Vec<i64> =
        moving.iter().filter_map(|it| it.advance.map(i64::saturating_abs)).collect();
    let (finest, least) = (*strides.iter().min()?, *known.iter().min()?);
    let along = least / finest;
    // If the strides disagree, the compiler interchanged the loops, or this is another loop.
    let agrees = |by: &i64| by % along == 0 && strides.contains(&(by / along));
    (least % finest == 0 && along <= MAX_ITERATIONS && known.iter().all(agrees)).then_some(along)
}

/// The iterations per trip if the compiled loop is the nest's innermost one.
fn of_inner(moving: &[MovingAccess], nest: &Nest, work: &Work, flops: i64) -> Option<i64> {
    let accesses = moving_accesses(nest);
    let strides: Vec<i64> = accesses.clone().map(|it| nest.inner_stride(it).abs()).collect();
    let along = along(moving, &strides)?;
    let bytes = |writes: bool| {
        accesses
            .clone()
            .filter(move |it| it.writes == writes)
            .map(|it| i64::from(it.scalar.bytes()))
    };
    let (to_store, stored) = (
        bytes(true).sum::<i64>() * along,
        moving.iter().map(|it| it.instruction.stored_bytes).sum::<i64>(),
    );
    let loaded: i64 = moving.iter().map(|it| it.instruction.loaded_bytes).sum();
    let is_guarded = nest.inner().before.iter().any(|it| it.guard.is_some());
    // A compiler may unroll and jam the enclosing loop. If the stores are invariant in that loop, or
    // there are none, only the amount of arithmetic shows it.
    let stays = |it: &Access| !it.writes || it.offset.factors[nest.loops.len() - 2] == 0;
    let by_flops = flops.checked_div(i64::from(work.flops()) * along).unwrap_or(1);
    let rows = match to_store {
        _ if loaded < bytes(false).min().unwrap_or(0) * along => return None,
        _ if is_guarded => 1,
        1.. if stored % to_store != 0 || stored == 0 => return None,
        0 if stored > 0 && nest.loops.len() > 1 && !nest.inner_accesses().any(|it| it.writes) => {
            return None;
        }
        _ if nest.loops.len() > 1 && matches!(by_flops, 2 | 4) && accesses.clone().all(stays) => {
            by_flops
        }
        0 => 1,
        _ => stored / to_store,
    };
    Some(along * rows)
}

/// The iterations per trip if the loops within `depth` have fixed trip counts and were fully unrolled.
fn of_outer(moving: &[MovingAccess], nest: &Nest, depth: usize) -> Option<i64> {
    let middle = nest.middle();
    let within = nest.iterations_within(&middle[..=depth]);
    if within > MAX_ITERATIONS as f64 || within * nest.runs_of(depth) != nest.iterations() {
        return None;
    }
    let accesses = nest.accesses.iter().filter(|it| it.depth >= depth);
    let strides =
        accesses.map(|it| nest.normalised_offset(it.offset, &middle, depth).factors[depth].abs());
    Some(along(moving, &strides.filter(|&it| it != 0).collect::<Vec<_>>())? * within as i64)
}
