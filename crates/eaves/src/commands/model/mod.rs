//! `eaves model`: predicts the speed of the loops in a source file.

mod args;
mod caveats;
mod charts;
mod csv;
mod picture;
mod predict;
mod program;
mod result;
mod setting;
mod subject;
mod sweep;
mod text;
mod validate;
mod versions;
mod words;

use std::path::Path;

use anyhow::Context;

pub use self::args::Args;
use self::predict::Depth;
use self::program::Program;
use self::result::Modelled;
use self::setting::Setting;
use crate::UsageError;
use crate::output::{Destination, Report, Stream, hold_signals, print_warnings};
use crate::render::{Cell, Look, chart};
use crate::same_file::refuse_same_file;

pub fn run(args: Args) -> anyhow::Result<u8> {
    args.check()?;
    let text = eaves_text::read(&args.file)
        .with_context(|| format!("cannot read {}", args.file.display()))?;
    refuse_other_languages(&args.file, &text)?;
    let machine_file = args.machine.clone().filter(|path| path.is_file());
    refuse_same_file([
        Some(args.file.clone()),
        machine_file,
        args.svg.clone(),
        args.output.path(Stream::Stdout)?,
    ])?;
    let output = args.output.open(Stream::Stdout)?;
    let svg = args.svg.as_deref().map(Destination::file).transpose()?;
    let setting = Setting::new(&args)?;
    let program = Program::read(
        &setting,
        &text,
        args.sweep.as_ref().and_then(|sweep| sweep.values.last().copied()),
    )?;
    let (nests, skipped) = program.nests()?;

    let mut report = Modelled::new(&setting, &program, skipped);
    match (&args.sweep, &nests[..]) {
        (Some(sweep), [only]) => {
            let predicted = predict::predict(&program, only, args.cores, Depth::Whole, None)?;
            report.sweep =
                Some(sweep::run(&setting, &text, sweep, only, predicted.in_core.as_ref())?);
            report.loops.push(predicted);
        }
        (Some(_), [_, _, ..]) => {
            let lines: Vec<String> =
                nests.iter().map(|it| it.nest.inner().line.to_string()).collect();
            anyhow::bail!(
                "a sweep is of one loop, and there are several, at lines {}\n  fix: choose one with --line",
                lines.join(", ")
            );
        }
        _ => {
            for chosen in &nests {
                report.loops.push(match setting.measures {
                    true => {
                        validate::predict_and_measure(&program, chosen, args.cores, Depth::Whole)?
                    }
                    false => predict::predict(&program, chosen, args.cores, Depth::Whole, None)?,
                });
            }
        }
    }
    report.warn_of_differences();
    if !output.is_seen() || output.is_csv() {
        print_warnings(&report.warnings);
        print_warnings(&report.skipped.iter().map(words::skipped).collect::<Vec<_>>());
        for it in report.loops.iter().filter(|_| output.is_csv()) {
            print_warnings(
                &it.notes
                    .iter()
                    .map(|note| format!("{}: {note}", words::title(it)))
                    .collect::<Vec<_>>(),
            );
        }
    }
    let _held = hold_signals();
    let written = output.write(&report);
    if let Some(svg) = svg.filter(|_| !report.loops.is_empty()) {
        let charts = charts::of(&report);
        svg.write(
            if charts.is_empty() { picture::svg(&report) } else { chart::svg(&charts) }.as_bytes(),
        )?;
    }
    written.map(|()| report.loops.is_empty().into())
}

/// Before the machine is measured, which takes a minute.
fn refuse_other_languages(file: &Path, text: &str) -> Result<(), UsageError> {
    let is_other = ["py", "jl", "rs", "go", "java", "js", "m", "r", "sh"]
        .iter()
        .any(|extension| eaves_text::has_extension(file, extension));
    match is_other || text.starts_with("\x7fELF") {
        true => Err(UsageError(format!(
            "{} is no C or Fortran source\n  fix: name a source file; `eaves report -- PROGRAM` measures the loops of any program",
            file.display()
        ))),
        false => Ok(()),
    }
}

impl Report for Modelled {
    fn text(&self, look: &Look) -> String {
        text::report(self, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        csv::rows(self)
    }
}
