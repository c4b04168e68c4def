//! How many of a nest's iterations one trip of a compiled loop does.

use std::collections::HashSet;

use eaves_source::{Access, Nest};

use super::Instruction;
use super::linear::{Linear, Registers};
use crate::Work;
use crate::work::moving_accesses;

/// No compiler unrolls further. More would mean that an outer loop was mistaken for the inner one.
const MAX_ITERATIONS: i64 = 1024;
/// Compilers save operations and add some, but not by a larger factor than this.
const MOST_MISFIT: f64 = 4.5;

#[derive(Debug, Clone, Copy)]
pub struct Trip {
    pub iterations: u32,
    /// The loop of the nest that it is. Those within that one were written out.
    pub depth: usize,
}

/// An instruction whose address moves, with the bytes of a trip where those are known.
type Moving<'a> = (&'a Instruction, Option<i64>);

/// The addresses give the candidates, and the amount of work in the trip decides among them.
pub fn trip(body: &[Instruction], nest: &Nest, work: &Work) -> Option<Trip> {
    let mut registers = Registers::default();
    let addresses: Vec<_> = body.iter().map(|it| registers.run(it)).collect();
    let advances = addresses
        .iter()
        .map(|address| address.as_ref().map(|it| it.as_ref().and_then(|it| registers.advance(it))));
    // Where arrays may overlap, an element that is assigned twice is also stored twice.
    let mut places = HashSet::new();
    let mut is_repeated = |instruction: &Instruction, address: &Option<Option<Linear>>| {
        instruction.stored_bytes > 0
            && matches!(address, Some(Some(place)) if !places.insert(place.clone()))
    };
    // One that moves by an amount that only the running program knows still moves.
    let moving: Vec<Moving> = body
        .iter()
        .zip(advances)
        .zip(&addresses)
        .filter(|((it, _), address)| !is_repeated(it, address))
        .filter_map(|((it, by), _)| Some((it, by.filter(|by| *by != Some(0))?)))
        .collect();
    let (flops, bytes) = (
        body.iter().map(|it| it.flops).sum::<i64>(),
        moving.iter().map(|(it, _)| it.loaded_bytes + it.stored_bytes).sum::<i64>(),
    );
    let misfit = |trip: &Trip| {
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
        Some(Trip { iterations: u32::try_from(iterations).ok()?, depth })
    });
    // With too little arithmetic, it is one of the parts into which the compiler split the loop.
    // Too few bytes say less, as registers keep values for later iterations.
    let plausible = |it: &Trip| {
        let least = if it.depth == inner && work.flops() == 0 {
            f64::NEG_INFINITY
        } else {
            -MOST_MISFIT.ln()
        };
        (least..=MOST_MISFIT.ln()).contains(&misfit(it))
    };
    candidates.filter(plausible).min_by(|a, b| misfit(a).abs().total_cmp(&misfit(b).abs()))
}

/// How many trips of a loop with these strides make the addresses move as they do.
fn along(moving: &[Moving], strides: &[i64]) -> Option<i64> {
    let known: Vec<i64> = moving.iter().filter_map(|(_, by)| by.map(i64::saturating_abs)).collect();
    let (finest, least) = (*strides.iter().min()?, *known.iter().min()?);
    let along = least / finest;
    // Otherwise the compiler has exchanged the loops, or this is another.
    let agrees = |by: &i64| by % along == 0 && strides.contains(&(by / along));
    (least % finest == 0 && along <= MAX_ITERATIONS && known.iter().all(agrees)).then_some(along)
}

fn of_inner(moving: &[Moving], nest: &Nest, work: &Work, flops: i64) -> Option<i64> {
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
        moving.iter().map(|(it, _)| it.stored_bytes).sum::<i64>(),
    );
    let loaded: i64 = moving.iter().map(|(it, _)| it.loaded_bytes).sum();
    let is_guarded = nest.inner().before.iter().any(|it| it.guard.is_some());
    // A compiler may jam several trips of the loop around into one. Where the stores stay in
    // place along that loop, or there are none, only the arithmetic shows it.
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

/// For a loop whose inner loops have fixed trips, and were written out.
fn of_outer(moving: &[Moving], nest: &Nest, depth: usize) -> Option<i64> {
    let middle = nest.middle();
    let within = nest.iterations_within(&middle[..=depth]);
    if within > MAX_ITERATIONS as f64 || within * nest.runs_of(depth) != nest.iterations() {
        return None;
    }
    let accesses = nest.accesses.iter().filter(|it| it.depth >= depth);
    let strides = accesses.map(|it| nest.by_count(it.offset, &middle, depth).factors[depth].abs());
    Some(along(moving, &strides.filter(|&it| it != 0).collect::<Vec<_>>())? * within as i64)
}
