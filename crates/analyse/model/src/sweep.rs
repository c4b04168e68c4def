//! Evaluates one nest over a range of sizes or core counts.

use crate::error::ModelError;
use crate::program::{Program, SelectedNest};
use crate::report::{Prediction, SweepPoint, SweepResult};
use crate::selection::{Selection, select};
use crate::settings::{Settings, Sweep, SweepVariable};

/// Finds the `sample` nest again at each value, and calls `evaluate` with it and the core count.
pub fn run<E: From<ModelError>>(
    settings: &Settings,
    sweep: &Sweep,
    sample: &SelectedNest,
    mut evaluate: impl FnMut(&Program, &SelectedNest, u32) -> Result<Prediction, E>,
) -> Result<SweepResult, E> {
    let (name, is_over_cores) = (sweep.name(), sweep.variable == SweepVariable::Cores);
    let mut points = Vec::new();
    // The largest value comes first, so that a size that does not fit in memory is refused at once.
    for &value in sweep.values.iter().rev() {
        let program = Program::read(settings, Some(value))?;
        let Selection { nests, skipped } = select(&program)?;
        let is_same = |it: &&SelectedNest| {
            (it.function.name, it.position) == (sample.function.name, sample.position)
        };
        let Some(selected) = nests.iter().find(is_same) else {
            let own = skipped.iter().find(|it| it.loop_line == sample.nest.inner().line);
            let cause =
                own.map_or("the loop does not exist at that value", |it| &it.problem.cause).into();
            return Err(ModelError::SweepPoint { name, value, cause }.into());
        };
        let cores = if is_over_cores { value as u32 } else { settings.cores };
        let Prediction { lines, traffic, prediction, validation, .. } =
            evaluate(&program, selected, cores)?;
        points.push(SweepPoint { value, lines, traffic, prediction, validation });
    }
    points.reverse();
    Ok(SweepResult { name, is_over_cores, points })
}
