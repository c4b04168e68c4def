//! Compares the measured time of a nest with the prediction for the run that was measured.

use eaves_ecm::{ByLink, Processor};
use eaves_source::kernel::keeps_schedule;
use eaves_source::{LoopSchedule, Nest};

use crate::harness::Timing;
use crate::report::{Prediction, TimedCode, Validation};
use crate::scaling::ScalingPoint;
use crate::team::WorkSharing;
use crate::traffic::AccessPattern;

/// Predicts again for the measured clock, and for the way in which the harness divided the work. The
/// result has no counted traffic yet.
pub fn compare(
    processor: &Processor,
    nest: &Nest,
    predicted: &Prediction,
    cpus: &[u32],
    timed: TimedCode,
    timing: Timing,
) -> Validation {
    let (units, clock) = (predicted.units(), timing.clock_hertz);
    let has_equal_parts = cpus.len() > 1 && !keeps_schedule(nest);
    let (team, lines) = if has_equal_parts {
        let schedule = LoopSchedule { depth: nest.schedule.depth, ..LoopSchedule::default() };
        let as_run = Nest { schedule, ..nest.clone() };
        let team = WorkSharing::of(&as_run).team(predicted.team.working);
        let pattern = AccessPattern::of(&as_run, processor.line_bytes);
        (team, pattern.traffic(processor, team.working, predicted.unit_iterations))
    } else {
        (predicted.team, predicted.traffic.values().copied().collect())
    };
    let point = predicted
        .in_core
        .as_ref()
        .and_then(|in_core| ScalingPoint::new(processor, in_core, &lines, team, clock).ok());
    let (expected, measured) = (
        point.map(|point| predicted.speed(point.cycles, clock)),
        predicted.speed(timing.seconds * clock / units, clock),
    );
    Validation {
        cpus: cpus.to_vec(),
        timed,
        note: has_equal_parts.then_some(
"The measurement and the prediction beside it split one loop into equal contiguous parts, whatever the OpenMP directive says.",
        ),
        error: expected.map(|it| it.cycles / measured.cycles - 1.0),
        predicted: expected,
        measured,
        timing,
counted: ByLink::new(),
    }
}
