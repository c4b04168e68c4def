//! `eaves model`: predicts the speed of the loops in a source file.

mod args;
mod charts;
mod csv;
mod picture;
mod text;
mod view;
mod words;

use std::cell::OnceCell;

use eaves_model::error::ModelError;
use eaves_run::model::{Hooks, Progress, read_source};

pub use self::args::Args;
use self::view::View;
use crate::mistakes::UsageError;
use crate::output::{Destination, Report, Stream, hold_signals, print_warnings};
use crate::render::{Cell, TextStyle, chart, progress_bar};
use crate::same_file::refuse_same_file;

pub fn run(args: Args) -> anyhow::Result<u8> {
    args.check()?;
    let text = read_source(&args.file).map_err(mark_usage_error)?;
    let machine_file = args.machine.clone().filter(|path| path.is_file());
    refuse_same_file([
        Some(args.file.clone()),
        machine_file,
        args.report.clone(),
        args.svg.clone(),
        args.output.path(Stream::Stdout)?,
    ])?;
    let output = args.output.open(Stream::Stdout)?;
    let svg = args.svg.as_deref().map(Destination::file).transpose()?;
    let (shows_assembly, shows_energy) = (args.asm, args.energy);
    let report = model(&args.into_request(text)).map_err(mark_usage_error)?;

    if !output.is_seen() || output.is_csv() {
        print_warnings(&report.warnings);
        print_warnings(&report.skipped.iter().map(words::skipped).collect::<Vec<_>>());
        for it in report.loops.iter().filter(|_| output.is_csv()) {
            let notes = it.notes.iter().map(|note| format!("{}: {note}", it.title()));
            print_warnings(&notes.collect::<Vec<_>>());
        }
    }
    let (is_empty, has_measured) = (report.loops.is_empty(), !report.measured.is_empty());
    let view = View { report, shows_assembly, shows_energy };
    let _held = hold_signals();
    let written = output.write(&view);
    if let Some(svg) = svg.filter(|_| !is_empty) {
        let charts = charts::of(&view);
        svg.write(
            if charts.is_empty() { picture::svg(&view.report) } else { chart::svg(&charts) }
                .as_bytes(),
        )?;
    }
    written.map(|()| (is_empty && !has_measured).into())
}

/// Runs the command, with a progress bar during a sweep.
fn model(request: &eaves_run::model::Request) -> anyhow::Result<eaves_model::report::ModelReport> {
    let bar = OnceCell::new();
    let progress = |Progress { name, done, total }: Progress| {
        bar.get_or_init(|| progress_bar(name, total)).set_position(done as u64);
    };
    let hooks =
        Hooks { host_machine: &crate::commands::machine::for_this_host, progress: &progress };
    eaves_run::model::run(request, &hooks)
}

/// A mistake in the request gets the exit status of a usage error.
fn mark_usage_error(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().is_some_and(ModelError::is_usage) {
        true => UsageError(error.to_string()).into(),
        false => error,
    }
}

impl Report for View {
    fn text(&self, text_style: &TextStyle) -> String {
        text::report(self, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        csv::rows(&self.report)
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<eaves_model::report::ModelReport>("model", "eaves model");
}
