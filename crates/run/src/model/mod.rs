//! `eaves model`: predicts the speed of a source file's loops, and can measure them for comparison.

mod count;
mod from_report;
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
use eaves_model::{Selection, select, sweep, totals};

pub use self::request::{Hooks, Measuring, Progress, Request};
use self::validate::predict_and_measure;

/// eaves cannot read C++, so all its nests come from a report if there is one.
const CPP_EXTENSIONS: [&str; 6] = ["cc", "cpp", "cxx", "hh", "hpp", "hxx"];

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
    let (mut warnings, input) = (Vec::new(), &request.input);
    let saved = request.report.as_ref().map(|path| crate::report::open(path, None)).transpose()?;
    let settings = settings::resolve(request, hooks, &mut warnings)?;
    let machine = Machine::new(&settings.processor, settings.clock_hertz);
    let (loops, skipped, measured, functions, sweep) = Default::default();
    let mut report = ModelReport { machine, loops, skipped, measured, functions, sweep, warnings };
    if let Some(saved) = saved
        .as_ref()
        .filter(|_| CPP_EXTENSIONS.iter().any(|it| eaves_text::has_extension(&input.file, it)))
    {
        report.measured = from_report::for_file(saved, input);
        report.warnings.extend(
            report
                .measured
                .is_empty()
                .then(|| format!("the report has no such nest in {}", input.file.display())),
        );
        return Ok(report);
    }
    let program = Program::read(&settings, settings.sweep.and_then(Sweep::largest))?;
    let Selection { nests, skipped } = select(&program)?;
    report.warnings.extend(program.warnings());
    report.measured = saved.map(|it| from_report::for_skipped(&it, &skipped)).unwrap_or_default();
    report.skipped = skipped;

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
    if input.line.is_none() && settings.sweep.is_none() {
        report.functions = totals::of(&report.loops, &report.skipped);
    }
    report.warn_of_differences();
    Ok(report)
}
