//! Runs the program once, or twice under `--replay`.

use std::time::{Duration, Instant};

use eaves_launch::{Program, Zombie};

use crate::input::Input;
use crate::interim::Interim;
use crate::measurement::{Measurement, with_metrics};
use crate::pass::{self, RunError};
use crate::plan::Plan;
use crate::replay;
use crate::timeline::Timeline;
use crate::warning::Warning;
use eaves_result::OmissionKind;

/// Something that goes along with each run of the program, such as thread placement.
pub trait Companion {
    type Error: From<RunError>;

    fn prepare(&mut self, program: &mut Program) -> Result<(), Self::Error>;
    /// The process exists, and has yet to `exec`.
    fn attach(&mut self, _pid: u32) {}
    /// As for `Running::wait`.
    fn poll(&mut self, pid: u32) -> Option<Duration>;
    /// Gives warnings.
    fn finish(&mut self, zombie: &Zombie) -> Vec<String>;
}

/// No companion.
impl Companion for () {
    type Error = RunError;

    fn prepare(&mut self, _: &mut Program) -> Result<(), RunError> {
        Ok(())
    }

    fn poll(&mut self, _: u32) -> Option<Duration> {
        None
    }

    fn finish(&mut self, _: &Zombie) -> Vec<String> {
        Vec::new()
    }
}

/// Polls the companion if it is due. Gives the pause until it is due again, or until `other`.
pub(crate) fn poll_beside(
    companion: &mut impl Companion,
    pid: u32,
    due: &mut Option<Instant>,
    other: Option<Instant>,
) -> Option<Duration> {
    if due.is_some_and(|due| due <= Instant::now()) {
        *due = companion.poll(pid).map(|pause| Instant::now() + pause);
    }
    [*due, other]
        .into_iter()
        .flatten()
        .min()
        .map(|next| next.saturating_duration_since(Instant::now()))
}

pub fn measure<C: Companion>(
    plan: &Plan,
    program: &Program,
    companion: &mut C,
) -> Result<Measurement, C::Error> {
    measure_with_sinks(plan, program, companion, Sinks::default())
}

/// Who hears of the first run while it goes on.
#[derive(Default)]
pub struct Sinks<'a> {
    pub timeline: Option<Timeline<'a>>,
    pub interim: Option<Interim<'a>>,
}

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
        // Now, so that a refusal does not come after the first run has been paid for.
        eaves_exact::unpack_for(program).map_err(RunError::from)?;
    }
    let input = Input::note();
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
    // Both runs may give the same one.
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
        is_cut_short: is_replayed && interruption.is_some(),
        columns: plan.columns(),
        regions: regions.into_iter().map(|region| with_metrics(plan, region)).collect(),
        warnings,
        omissions,
        engine,
    })
}
