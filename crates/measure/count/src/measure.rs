//! Measures a program by running it once, or twice under `--replay`.

use eaves_launch::Program;
use eaves_result::OmissionKind;

use crate::companion::Companion;
use crate::error::RunError;
use crate::input::StandardInput;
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
    let (first, second) = plan.passes();
    let first = pass::prepare(first, program, companion)?;
    let is_replayed = second.is_some();
    if is_replayed {
        // The engine is unpacked now, so that a failure does not waste the first run.
        eaves_exact::unpack_for(program).map_err(RunError::from)?;
    }
    let input = StandardInput::record();
    let mut result = first.run(companion, sinks)?;
    let (mut runs, mut interruption) = (1, result.outcome.interruption);
    if let Some(second) = second {
        let (mut instrumented, same_input) = (None, input.rewind());
        if interruption.is_none() {
            result.warnings.extend((!same_input).then(|| Warning::InputNotRepeated.to_string()));
            result.omissions.extend((!same_input).then_some(OmissionKind::RunsDiffer.into()));
            instrumented =
                Some(pass::prepare(second, program, companion)?.run(companion, Sinks::default())?);
            interruption = instrumented.as_ref().and_then(|pass| pass.outcome.interruption);
            runs += 1;
        }
        replay::merge(
            plan,
            &mut result,
            instrumented.filter(|_| interruption.is_none()),
            same_input,
        );
    }
    // Both runs may give the same warning.
    let warnings: indexmap::IndexSet<_> =
        result.warnings.into_iter().chain(plan.warnings()).collect();
    let warnings = warnings.into_iter().collect();
    let pass::Pass { outcome, regions, engine, same_work, mut omissions, .. } = result;
    omissions.extend(interruption.map(|_| OmissionKind::Interrupted.into()));
    Ok(Measurement {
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
    })
}
