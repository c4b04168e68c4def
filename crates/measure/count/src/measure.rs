//! Measures a program by running it once, or twice under `--replay`.

use eaves_launch::{Program, RepeatedInput};
use eaves_result::OmissionKind;

use crate::cause;
use crate::code_timer::CodeTimer;
use crate::companion::Companion;
use crate::error::RunError;
use crate::measurement::Measurement;
use crate::metrics::with_metrics;
use crate::pass;
use crate::plan::Plan;
use crate::replay;
use crate::sinks::Sinks;
use crate::warning::Warning;

/// Runs the program as the plan says, and returns its figures.
pub fn measure<C: Companion>(
    plan: &Plan,
    program: &Program,
    companion: &mut C,
) -> Result<Measurement, C::Error> {
    measure_with_sinks(plan, program, companion, Sinks::default())
}

/// Does the same as [`measure`], and passes on intervals and interim results.
pub fn measure_with_sinks<C: Companion>(
    plan: &Plan,
    program: &Program,
    companion: &mut C,
    sinks: Sinks<'_>,
) -> Result<Measurement, C::Error> {
    let is_replayed = plan.passes().1.is_some();
    let mut input = if is_replayed { RepeatedInput::of_this_process() } else { Default::default() };
    let first = input.give_to(program).map_err(RunError::from)?;
    measure_with_input(plan, first, &mut input, companion, sinks)
}

/// Measures a program that has already been given `input` for its first run.
pub(crate) fn measure_with_input<C: Companion>(
    plan: &Plan,
    program: Program,
    input: &mut RepeatedInput,
    companion: &mut C,
    sinks: Sinks<'_>,
) -> Result<Measurement, C::Error> {
    companion.begin(plan);
    let (first, second) = plan.passes();
    let first = pass::prepare(first, &program, companion)?;
    let is_replayed = second.is_some();
    if is_replayed {
        // The engine is unpacked now, so that a failure does not waste the first run.
        eaves_exact::unpack_for(&program).map_err(RunError::from)?;
    }
    let mut result = first.run(companion, sinks)?;
    input.finish_run();
    let (mut runs, mut interruption) = (1, result.outcome.interruption);
    match second.map(|pass| (pass, input.give_to(&program))) {
        None => {}
        Some(_) if interruption.is_some() => {
            replay::leave_out(plan, &mut result, &cause::NOT_REPLAYED);
        }
        Some((_, Err(error))) => {
            result.warnings.push(Warning::InputNotKept(error.to_string()).to_string());
            result.omissions.insert(OmissionKind::RunsDiffer.into());
            replay::leave_out(plan, &mut result, &cause::INPUT_NOT_KEPT);
        }
        Some((pass, Ok(program))) => {
            let mut timer = CodeTimer::beside(companion);
            let second =
                pass::prepare(pass, &program, &mut timer)?.run(&mut timer, Sinks::default())?;
            (runs, interruption) = (2, second.outcome.interruption);
            match interruption {
                None => replay::merge(plan, &mut result, second, timer.code_seconds()),
                Some(_) => replay::leave_out(plan, &mut result, &cause::NOT_REPLAYED),
            }
        }
    }
    // Both runs may give the same warning.
    let warnings: indexmap::IndexSet<_> =
        result.warnings.into_iter().chain(plan.warnings()).collect();
    let warnings = warnings.into_iter().collect();
    let pass::Pass { outcome, regions, engine, same_work, mut omissions, .. } = result;
    omissions.extend(interruption.map(|_| OmissionKind::Interrupted.into()));
    let mut measurement = Measurement {
        running_for: None,
        exit: outcome.exit,
        usage: outcome.usage,
        runs,
        same_work,
        interruption,
        was_interrupted: is_replayed && interruption.is_some(),
        columns: plan.columns(),
        regions: regions.into_iter().map(|region| with_metrics(plan, region)).collect(),
        warnings,
        omissions,
        engine,
        window_simulation: None,
    };
    companion.complete(plan, &mut measurement);
    Ok(measurement)
}
