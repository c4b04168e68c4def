//! Runs the program once, or twice under `--replay`.

use std::time::Duration;

use eaves_launch::{Program, Zombie};

use crate::input::Input;
use crate::measurement::Measurement;
use crate::pass::{self, RunError};
use crate::plan::Plan;
use crate::replay;
use crate::warning::Warning;

/// Something that goes along with each run of the program, such as thread placement.
pub trait Companion {
    type Error: From<RunError>;

    fn prepare(&mut self, program: &mut Program) -> Result<(), Self::Error>;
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

pub fn measure<C: Companion>(
    plan: &Plan,
    program: &Program,
    companion: &mut C,
) -> Result<Measurement, C::Error> {
    let (first, second) = plan.passes();
    let mut warnings = indexmap::IndexSet::new();
    // Both are prepared first, so that nothing stops the second run once the first has been paid for.
    let first = pass::prepare(first, program, companion)?;
    if second.is_some() {
        eaves_exact::instrument(&mut program.clone(), "").map_err(RunError::from)?;
    }
    let input = Input::note();
    let mut result = first.run(companion)?;
    let mut runs = 1;
    if let Some(second) = second {
        let (mut instrumented, same_input) = (None, input.rewind());
        if !result.outcome.interrupted {
            result.warnings.extend((!same_input).then(|| Warning::InputNotRepeated.to_string()));
            instrumented = Some(pass::prepare(second, program, companion)?.run(companion)?);
            runs += 1;
        }
        replay::merge(
            plan,
            &mut result,
            instrumented.filter(|pass| !pass.outcome.interrupted),
            same_input,
        );
    }
    warnings.extend(result.warnings);
    Ok(Measurement::new(
        plan,
        result.outcome.exit,
        runs,
        result.regions,
        warnings.into_iter().collect(),
    ))
}
