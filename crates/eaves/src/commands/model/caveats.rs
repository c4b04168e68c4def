//! What the models leave out, where it is not small for the loop at hand.

use eaves_model::incore::{InCore, Origin};
use eaves_model::{Processor, traffic};
use eaves_source::Nest;

use super::result::Predicted;
use super::words::percent;

/// Ten times what entering a loop, and what a barrier, takes at least.
const SHORT_LOOP_CYCLES: f64 = 100.0;
const SHORT_REGION_CYCLES: f64 = 10_000.0;
/// A condition is near its limit within this factor. In a triangle, needs vary by more.
const NEAR: f64 = 1.2;
const NEAR_IN_TRIANGLE: f64 = 2.5;

pub fn of(nest: &Nest, predicted: &Predicted, processor: &Processor) -> Vec<String> {
    let of_time = predicted.in_core.iter().flat_map(|in_core| {
        [short_loop(nest, predicted, in_core), barrier(nest, predicted), streaming(nest, in_core)]
    });
    [conflicts(predicted), near_limit(nest, predicted), within_claim(predicted, processor)]
        .into_iter()
        .chain(of_time)
        .flatten()
        .collect()
}

fn conflicts(predicted: &Predicted) -> Option<String> {
    let (link, _) = predicted
        .traffic
        .iter()
        .find(|it| it.1.origin == traffic::Origin::AnalyticWithConflicts)?;
    Some(format!(
        "A stride reaches only some of the sets of {}, so lines are lost that would fit. Rows of an odd number of cache lines avoid that.",
        link.split('-').next()?
    ))
}

fn near_limit(nest: &Nest, predicted: &Predicted) -> Option<String> {
    let middle = nest.middle();
    let is_triangle = (1..nest.loops.len()).any(|depth| {
        let it = &nest.loops[depth];
        it.last.len() == 1 && it.last[0].factors != it.start(&middle[..depth]).factors
    });
    let near = if is_triangle { NEAR_IN_TRIANGLE } else { NEAR };
    let mut levels = predicted.layer_conditions.iter().flat_map(|it| &it.levels);
    let it =
        levels.find(|it| (1.0 / near..near).contains(&(it.needed_bytes / it.capacity_bytes)))?;
    predicted.traffic.values().all(|it| it.origin != traffic::Origin::Simulated).then(|| {
        format!(
            "A condition needs {} of {}{}. So near the limit a real cache keeps a part of the data; --simulate shows how much.",
            percent(it.needed_bytes / it.capacity_bytes),
            it.level,
            if is_triangle { " halfway through loops whose bounds vary" } else { "" }
        )
    })
}

/// A cache that other tenants share holds more or less as they come and go.
fn within_claim(predicted: &Predicted, processor: &Processor) -> Option<String> {
    let mut levels = predicted
        .layer_conditions
        .iter()
        .flat_map(|it| it.levels.iter().zip(&processor.file.caches));
    let (it, _) = levels.find(|(it, claim)| !it.holds && it.needed_bytes <= claim.bytes as f64)?;
    Some(format!(
        "A condition is broken in the measured size of {}, and would hold in the claimed one. The loop may keep more there, and run faster.",
        it.level
    ))
}

/// Of one run of the loop at `depth`, by all cores.
fn cycles_of(nest: &Nest, predicted: &Predicted, depth: usize) -> Option<f64> {
    let runs = depth.checked_sub(1).map_or(1.0, |outer| nest.runs_of(outer));
    Some(
        predicted.prediction?.cycles * predicted.iterations
            / f64::from(predicted.unit_iterations)
            / runs,
    )
}

fn short_loop(nest: &Nest, predicted: &Predicted, in_core: &InCore) -> Option<String> {
    let cycles = cycles_of(nest, predicted, nest.loops.len() - 1)? * predicted.team.speedup;
    (cycles < SHORT_LOOP_CYCLES && in_core.origin != Origin::Given && !in_core.has_outer_loop).then(|| {
        format!(
            "One run of the loop at line {} takes only {cycles:.0} cycles. Its start and end are not included, nor that runs may overlap.",
            nest.inner().line
        )
    })
}

fn barrier(nest: &Nest, predicted: &Predicted) -> Option<String> {
    let cycles = cycles_of(nest, predicted, nest.sharing.depth)?;
    (predicted.team.working > 1 && cycles < SHORT_REGION_CYCLES).then(|| {
        format!(
            "The threads reach a barrier every {cycles:.0} cycles, after the loop at line {}. That barrier is not included; eaves bench barrier measures it.",
            nest.loops[nest.sharing.depth].line
        )
    })
}

fn streaming(nest: &Nest, in_core: &InCore) -> Option<String> {
    let is_streaming = |text: &String| ["movnt", "stnp"].iter().any(|word| text.contains(word));
    in_core.assembly.iter().any(is_streaming).then(|| {
        format!(
            "The non-temporal stores of the loop at line {} are counted as ordinary ones, with write-allocates.",
            nest.inner().line
        )
    })
}
