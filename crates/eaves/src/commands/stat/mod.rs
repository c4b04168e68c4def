//! `eaves stat`: passes its options to `eaves_run::stat`, and writes the results that come back.

mod args;
mod csv;
mod interim;
mod report;
mod statistic;
mod tables;
mod text;
mod timeline;

use std::ffi::OsString;
use std::path::Path;

use anyhow::bail;
use eaves_likwid::IntervalSink;
use eaves_options::StatArgs;
use eaves_result::Problem;
use eaves_run::stat::{self, Interval, Prepared, Request, Sinks, StatResult};

use crate::output::{Output, OutputArgs, Stream, print_warning, print_warnings};
use crate::same_file::{refuse_file_of, refuse_same_file};
pub use args::Args;
use args::TimelineArgs;
use report::StatReport;
use timeline::Timeline;

pub fn run(args: Args) -> anyhow::Result<u8> {
    let request = args.counting.request(args.command.clone())?;
    run_request(request, args)
}

/// Runs a request as `--plot` does, for `likwid-perfscope`.
pub fn plot(counting: StatArgs, request: Request, figures: Vec<String>) -> anyhow::Result<u8> {
    let timeline = TimelineArgs { plot: Some(figures) };
    let args = Args {
        command: request.command.clone(),
        counting,
        timeline,
        output: OutputArgs::default(),
    };
    run_request(request, args)
}

/// Returns a sink that keeps the figures of the latest interval in a file for Prometheus.
pub fn prometheus_sink(path: &Path, command: &[OsString]) -> anyhow::Result<IntervalSink> {
    refuse_file_of(command, Some(path.into()))?;
    let mut file = timeline::prometheus::TextFile::new(path)?;
    Ok(Box::new(move |interval| file.update(interval.columns, interval.region)))
}

fn run_request(request: Request, args: Args) -> anyhow::Result<u8> {
    let prepared = stat::prepare(request, &eaves_likwid::library::adopt, &print_warning)?;
    let output = open_output(&args, &prepared)?;
    let saves_interim = interim::is_possible(prepared.request(), &output)?;
    let shows_warnings = output.is_seen();
    let report = |result: StatResult| {
        if !shows_warnings {
            print_warnings(&result.measurement.warnings);
        }
        StatReport::new(result, &args)
    };

    if prepared.request().interval.is_some() {
        let mut timeline = Timeline::new(&args, prepared.columns(), output)?;
        let mut add = |interval: Interval<'_>| timeline.add(interval);
        let report = report(prepared.run(Sinks { interval: Some(&mut add), interim: None })?);
        timeline.finish(&report)?;
        return Ok(report.result.status());
    }
    let mut save = |so_far| interim::save(&args.output, &StatReport::new(so_far, &args));
    let interim = if saves_interim { Some(&mut save as _) } else { None };
    let report = report(prepared.run(Sinks { interval: None, interim })?);
    output.write(&report)?;
    Ok(report.result.status())
}

/// Fails now if an output would replace an input, or could not be written later.
fn open_output(args: &Args, prepared: &Prepared) -> anyhow::Result<Output> {
    let (request, prometheus) = (prepared.request(), &args.counting.prometheus);
    let groups = prepared.plans().iter().flat_map(|plan| &plan.request.groups);
    let machine = request.machine.as_ref().and_then(|machine| machine.path());
    for input in groups.map(|group| group.path.as_deref()).chain([machine]) {
        let input = input.map(Into::into);
        refuse_same_file([input, args.output.path(Stream::Stderr)?, prometheus.clone()])?;
    }
    refuse_file_of(&args.command, prometheus.clone())?;
    let output = args.output.open_for(&args.command)?;
    if request.placement.audit && output.is_csv() {
        bail!(Problem::new("the counts and the audit do not fit one CSV table", "use --json"));
    }
    Ok(output)
}
