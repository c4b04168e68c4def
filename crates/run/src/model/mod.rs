//! `eaves model`: predicts the speed of a source file's loops, and can measure them for comparison.

mod count;
mod request;
mod settings;
mod timed_code;
mod validate;

use std::path::Path;

use anyhow::Context;
use eaves_model::error::ModelError;
use eaves_model::predict::{Detail, predict};
use eaves_model::program::{Program, SelectedNest};
use eaves_model::report::{Machine, ModelReport};
use eaves_model::settings::Sweep;
use eaves_model::{Selection, select, sweep};

pub use self::request::{Hooks, Measuring, Progress, Request};
use self::validate::predict_and_measure;

/// Reads a source file. It refuses other languages and binaries here, so that the user does not first
/// wait a minute for the machine to be measured.
pub fn read_source(file: &Path) -> anyhow::Result<String> {
    let text = eaves_text::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let is_other_language = ["py", "jl", "rs", "go", "java", "js", "m", "r", "sh"]
        .iter()
        .any(|extension| eaves_text::has_extension(file, extension));
    if is_other_language || text.starts_with("\x7fELF") {
        return Err(ModelError::NotSource { file: file.display().to_string() }.into());
    }
    Ok(text)
}

/// Models the loops that the request selects. For a mistake in the request, the error is a
/// [`ModelError`] whose `is_usage` is true.
pub fn run(request: &Request, hooks: &Hooks) -> anyhow::Result<ModelReport> {
    let mut warnings = Vec::new();
    let settings = settings::resolve(request, hooks, &mut warnings)?;
    let program = Program::read(&settings, settings.sweep.and_then(Sweep::largest))?;
    let Selection { nests, skipped } = select(&program)?;
    warnings.extend(program.warnings());
    let machine = Machine::new(&settings.processor, settings.clock_hertz);
    let mut report = ModelReport { machine, loops: Vec::new(), skipped, sweep: None, warnings };

    let evaluate = |program: &Program, selected: &SelectedNest, cores, detail: Detail| match request
        .measures()
    {
        true => predict_and_measure(program, selected, cores, detail, request.counts_traffic),
        false => Ok(predict(program, selected, cores, detail, None)?),
    };
    match (settings.sweep, &nests[..]) {
        (Some(range), [only]) => {
            let predicted = predict(&program, only, settings.cores, Detail::Full, None)?;
            // One in-core time serves all points, unless each point is compiled to be measured.
            let in_core = predicted.in_core.as_ref().filter(|_| !request.measures());
            let (name, mut done) = (range.name(), 0);
            report.sweep = Some(sweep::run(&settings, range, only, |program, selected, cores| {
                (hooks.progress)(Progress { name: &name, done, total: range.values.len() });
                done += 1;
                evaluate(program, selected, cores, Detail::SpeedOnly(in_core))
            })?);
            report.loops.push(predicted);
        }
        (Some(_), [_, _, ..]) => {
            let lines = nests.iter().map(|it| it.nest.inner().line).collect();
            return Err(ModelError::SeveralLoops { lines }.into());
        }
        _ => {
            for selected in &nests {
                report.loops.push(evaluate(&program, selected, settings.cores, Detail::Full)?);
            }
        }
    }
    report.warn_of_differences();
    Ok(report)
}
