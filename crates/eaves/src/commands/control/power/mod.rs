//! `eaves power`: its arguments, and the report of the energy used by a program or in a given time.

mod info;
mod sweep;
mod sweep_report;

use std::ffi::OsString;
use std::time::Duration;

use eaves_energy::{Domain, Energy, Reading, Source};
use eaves_run::control::power::{self, PowerReport, Workload};
use eaves_text::ValueError;

use super::selection::RootArgs;
use super::text::{self, amount, heading, unavailable_text};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, Table, TextStyle, Tone, header, optional};

#[derive(clap::Args)]
#[command(mut_arg("root", |root| root.requires("info")))]
#[command(
    after_help = "The energy is that of the whole socket or machine, including everything else that runs on it.

Examples:
  eaves power -- ./app
  eaves power -S 10s
  eaves power --info
  eaves power --sweep --svg energy.svg -- ./app"
)]
pub struct Args {
    /// Without a program, measure for this long
    #[arg(short = 'S', long, value_name = "TIME", default_value = "2s", value_parser = eaves_options::time::<10>, conflicts_with = "command")]
    duration: Duration,
    /// Use only perf, powercap or hwmon [default: for each domain the first that has it]
    #[arg(long, value_name = "NAME", value_parser = parse_source)]
    source: Option<Source>,
    /// Show base and turbo clocks, TDP, power limits and the uncore's range
    #[arg(long, conflicts_with_all = ["command", "duration", "sweep", "source"])]
    info: bool,
    #[command(flatten)]
    root: RootArgs,
    /// The program and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    sweep: sweep::SweepArgs,
    #[command(flatten)]
    output: OutputArgs,
}

fn parse_source(text: &str) -> Result<Source, ValueError> {
    let found = Source::ALL.into_iter().find(|source| source.name().eq_ignore_ascii_case(text));
    found.ok_or_else(|| ValueError::new("expected perf, powercap or hwmon"))
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if args.info {
        return info::run(&args.root, &args.output);
    }
    if args.root.path().is_some() {
        let mistake = "--root works only with --info, because energy cannot be measured on a copy";
        return Err(crate::mistakes::UsageError(mistake.into()).into());
    }
    let workload = Workload::new(&args.command, args.duration)?;
    let output = match workload {
        Workload::Program { .. } => args.output.open_for(&args.command),
        Workload::Duration(_) => args.output.open(Stream::Stdout),
    }?;
    args.sweep.check_files(args.output.path(Stream::Stderr)?)?;
    if args.sweep.is_wanted() {
        return sweep::run(args.sweep, args.command, args.source, output);
    }
    let report = power::measure(workload, args.source)?;
    text::write(output, &report, &report.energy.unavailable).map(|()| report.status)
}

impl Report for PowerReport {
    fn text(&self, text_style: &TextStyle) -> String {
        let Energy { seconds, domains, unavailable } = &self.energy;
        let mut table = Table::new([Align::Left, Align::Right, Align::Right, Align::Left]);
        table.row(Tone::Heading, ["domain", "energy", "power", "origin"]);
        for Reading { scope, source, origin, joules, watts } in domains {
            let origin = source
                .filter(|_| joules.is_some())
                .map_or(String::new(), |source| format!("{}, {}", origin.name(), source.name()));
            table.row(
                Tone::Plain,
                [scope.label(), amount(*joules, "J"), amount(*watts, "W"), origin],
            );
        }
        // The total leaves out cores and graphics, which are parts of the package, and the
        // platform, which includes everything.
        let total = |kind| self.energy.joules(kind, |_| true);
        if let Some(packages) = total(Domain::Package) {
            let (name, joules) = total(Domain::Dram)
                .map_or(("all packages", packages), |dram| ("packages + dram", packages + dram));
            table.row(
                Tone::Heading,
                [name, &amount(Some(joules), "J"), &amount(Some(joules / seconds), "W")],
            );
        }
        heading(
            text_style,
            &format!("Energy of the whole machine in {}", amount(Some(*seconds), "s")),
        ) + &table.render(text_style)
            + &unavailable_text(unavailable, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |Reading { scope, source, origin, joules, watts }: &Reading| {
            let words = [
                scope.name.as_deref().unwrap_or(""),
                source.map_or("", Source::name),
                origin.name(),
            ]
            .map(Cell::text);
            let numbers = [Some(self.energy.seconds), *joules, *watts].map(optional);
            [&[Cell::text(scope.kind.name()), optional(scope.socket)][..], &numbers, &words]
                .concat()
        };
        [header("domain socket seconds joules watts name source origin")]
            .into_iter()
            .chain(self.energy.domains.iter().map(row))
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<crate::output::schema::MaybeRanked<PowerReport>>(
        "power",
        "eaves power",
    );
}
