//! Writes notes on the effects that the models leave out, where they matter for the loop at hand.

use eaves_ecm::{Processor, TrafficOrigin};
use eaves_source::Nest;

use crate::format::whole_percent;
use crate::incore::{InCore, InCoreOrigin};
use crate::report::Prediction;

/// This is ten times the least cost of entering a loop.
const SHORT_LOOP_CYCLES: f64 = 100.0;
/// This is ten times the least cost of a barrier.
const SHORT_REGION_CYCLES: f64 = 10_000.0;
/// A layer condition is near its limit if its footprint is within this factor of the capacity.
const NEAR: f64 = 1.2;
/// The footprint of a triangular loop varies more.
const NEAR_IN_TRIANGLE: f64 = 2.5;

pub fn of(nest: &Nest, predicted: &Prediction, processor: &Processor) -> Vec<String> {
    let of_time = predicted.in_core.iter().flat_map(|in_core| {
        [
            short_loop(nest, predicted, in_core),
            barrier(nest, predicted),
            streaming(nest, in_core),
            small_pages(in_core),
        ]
    });
    [conflicts(predicted), near_limit(nest, predicted), fits_reported_size(predicted, processor)]
        .into_iter()
        .chain(of_time)
        .flatten()
        .collect()
}

fn conflicts(predicted: &Prediction) -> Option<String> {
    let (link, _) = predicted
        .traffic
        .iter()
        .find(|(_, lines)| lines.origin == TrafficOrigin::AnalyticWithConflicts)?;
    Some(format!(
        "A stride maps to only some of the sets of {}, which causes conflict misses. Padding the rows to an odd number of cache lines avoids them.",
        link.inner
    ))
}

fn near_limit(nest: &Nest, predicted: &Prediction) -> Option<String> {
    let middle = nest.middle();
    let is_triangle = (1..nest.loops.len()).any(|depth| {
        let it = &nest.loops[depth];
        it.last.len() == 1 && it.last[0].factors != it.start(&middle[..depth]).factors
    });
    let near = if is_triangle { NEAR_IN_TRIANGLE } else { NEAR };
    let mut levels = predicted.layer_conditions.iter().flat_map(|it| &it.levels);
    let it =
        levels.find(|it| (1.0 / near..near).contains(&(it.needed_bytes / it.capacity_bytes)))?;
    predicted.traffic.values().all(|it| it.origin != TrafficOrigin::Simulated).then(|| {
format!(
"A layer condition needs {} of {}{}. This close to the limit, a real cache keeps only part of the data; --simulate shows how much.",
whole_percent(it.needed_bytes / it.capacity_bytes),
            it.level,
            if is_triangle { " halfway through loops whose bounds vary" } else { "" }
        )
    })
}

/// The usable size of a cache that is shared with other virtual machines varies with their activity.
fn fits_reported_size(predicted: &Prediction, processor: &Processor) -> Option<String> {
    let mut levels = predicted
        .layer_conditions
        .iter()
        .flat_map(|it| it.levels.iter().zip(&processor.file.caches));
    let (it, _) =
        levels.find(|(it, reported)| !it.holds && it.needed_bytes <= reported.bytes as f64)?;
    Some(format!(
        "A layer condition is broken for the measured size of {}, but would hold for its reported size. The loop may keep more data there, and run faster.",
        it.level
    ))
}

/// The cycles of one run of the loop at `depth`, with all cores working together.
fn cycles_of(nest: &Nest, predicted: &Prediction, depth: usize) -> Option<f64> {
    let runs = depth.checked_sub(1).map_or(1.0, |outer| nest.runs_of(outer));
    Some(
        predicted.prediction?.cycles * predicted.iterations
            / f64::from(predicted.unit_iterations)
            / runs,
    )
}

fn short_loop(nest: &Nest, predicted: &Prediction, in_core: &InCore) -> Option<String> {
    let cycles = cycles_of(nest, predicted, nest.loops.len() - 1)? * predicted.team.speedup;
    (cycles < SHORT_LOOP_CYCLES && in_core.origin != InCoreOrigin::Given && !in_core.is_fully_unrolled).then(|| {
        format!(
            "One run of the loop at line {} takes only {cycles:.0} cycles. The model leaves out its start-up and wind-down, and the overlap of successive runs.",
            nest.inner().line
        )
    })
}

fn barrier(nest: &Nest, predicted: &Prediction) -> Option<String> {
    let cycles = cycles_of(nest, predicted, nest.schedule.depth)?;
    (predicted.team.working > 1 && cycles < SHORT_REGION_CYCLES).then(|| {
        format!(
"The threads reach a barrier every {cycles:.0} cycles, after the loop at line {}. The model leaves out its cost, which `eaves bench barrier` measures.",
            nest.loops[nest.schedule.depth].line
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

fn small_pages(in_core: &InCore) -> Option<String> {
    in_core.ports.iter().any(|it| it.name == InCore::TLB).then(|| {
        "A stride crosses pages, so the in-core time is that of the TLB. It is for pages of 4 KiB; huge pages or loop interchange would avoid it.".into()
    })
}
