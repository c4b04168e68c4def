//! `eaves stat`: runs a program and counts what it does.

mod csv;
mod json;
mod tables;
mod text;

use std::ffi::OsString;

use eaves_count::{Group, Library, Measurement, Plan, Request, Source, pmu};
use eaves_launch::Program;

use crate::output::{OutputArgs, Report, Stream, print_warnings};
use crate::placement::{Placement, PlacementArgs, audit_text};
use crate::render::{Cell, Look};
use crate::simulation::SimulationArgs;

#[derive(clap::Args)]
#[command(
    override_usage = "eaves stat [OPTIONS] -- <CMD>...",
    after_help = "Example:\n  eaves stat -C 0-1 -g FLOPS_DP -m -- ./app"
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    /// What to count: a name from `eaves list groups`, or a group's file; may be repeated
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Report the regions that the program marks
    #[arg(short, long)]
    markers: bool,
    /// Where counts come from
    #[arg(long, value_enum, default_value_t = SourceArg::Auto, ignore_case = true)]
    source: SourceArg,
    /// Run twice: natively for true times and rates, then instrumented for counts
    #[arg(long)]
    replay: bool,
    /// Count the program as a whole, as `perf stat` does, and load nothing into it to see threads
    #[arg(long, conflicts_with = "markers")]
    totals: bool,
    /// List every thread, also where there are too many for a column each
    #[arg(long, conflicts_with = "totals")]
    per_thread: bool,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    simulation: SimulationArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SourceArg {
    /// Hardware counters where they have the quantity, else instrumentation
    Auto,
    /// Hardware counters, and never instrumentation
    Pmu,
    /// Instrumentation, which needs no counters
    Exact,
    /// Only what the kernel counts
    Os,
}

struct Counted {
    command: Vec<String>,
    groups: Vec<String>,
    cpus: Option<Vec<u32>>,
    measurement: Measurement,
    audit: Option<eaves_pin::Audit>,
    per_thread: bool,
    chose_groups: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let source = match args.source {
        SourceArg::Auto => None,
        SourceArg::Pmu => Some(Source::Pmu),
        SourceArg::Exact => Some(Source::Exact),
        SourceArg::Os => Some(Source::Os),
    };
    let groups = groups(&args.groups, source, args.markers)?;
    let request = Request {
        groups,
        source,
        markers: args.markers,
        replay: args.replay,
        totals_only: args.totals,
        engine: args.simulation.settings()?,
    };
    let plan = Plan::new(request, pmu::probe)?;
    let mut placement = Placement::new(args.placement.plan()?);
    let program = Program::find(&args.command)?;
    let output = args.output.open(Stream::Stderr)?;
    if args.placement.is_audited() && output.is_csv() {
        anyhow::bail!("the counts and the audit do not fit one CSV table\n  fix: use --json");
    }

    let report = Counted {
        measurement: eaves_count::measure(&plan, &program, &mut placement)?,
        command: args.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        groups: plan.request.groups.iter().map(|group| group.name.clone()).collect(),
        cpus: placement.plan.map(|plan| plan.cpus().to_vec()),
        audit: placement.findings.and_then(|findings| findings.audit),
        per_thread: args.per_thread,
        chose_groups: !args.groups.is_empty(),
    };
    if !output.is_seen() {
        print_warnings(&report.measurement.warnings);
    }
    output.write(&report)?;
    Ok(report.measurement.exit.status())
}

fn groups(chosen: &[String], source: Option<Source>, markers: bool) -> anyhow::Result<Vec<Group>> {
    let is_path = |word: &str| std::path::Path::new(word).is_file();
    let mut names: Vec<&str> = chosen
        .iter()
        .flat_map(|word| word.split(move |letter| letter == ',' && !is_path(word)))
        .collect();
    if names.is_empty() {
        names = default_groups(source, markers);
    }
    let library = Library::new(&Library::directories());
    Ok(names.into_iter().map(|name| library.load(name)).collect::<Result<_, _>>()?)
}

/// Unless asked to, the default does not slow the program down: it does not instrument, and its
/// markers make no system calls.
fn default_groups(source: Option<Source>, markers: bool) -> Vec<&'static str> {
    let base = if markers { "TIME" } else { "OS" };
    match source {
        Some(Source::Exact) => vec!["FLOPS_DP", "FLOPS_SP", "DATA"],
        Some(Source::Pmu) => vec![base, "CPI"],
        None if pmu::probe(&[pmu::Event::Instructions, pmu::Event::Cycles]).refused.is_empty() => {
            vec![base, "CPI"]
        }
        None | Some(Source::Os) => vec![base],
    }
}

impl Report for Counted {
    fn text(&self, look: &Look) -> String {
        let audit = self.audit.as_ref().map(|audit| format!("\n{}", audit_text(audit, look)));
        text::report(self, look) + &audit.unwrap_or_default()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        csv::rows(&self.measurement)
    }
}
