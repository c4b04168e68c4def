//! `eaves power`: energy for a command or a time.

mod info;
mod sweep;
mod sweep_report;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use eaves_control::energy::{Domain, Energy, Meter, Reading, Source};
use eaves_launch::Program;
use eaves_result::Ending;
use eaves_result::Problem;
use eaves_topo::Root;

use super::place::RootArgs;
use super::waiting::{ENDINGS, Waiter, Woken};
use super::words::{self, amount, gaps_text, heading};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, Look, Table, Tone, header, lossy, optional};

#[derive(clap::Args)]
#[command(mut_arg("root", |root| root.requires("info")))]
#[command(after_help = "Energy is that of the whole socket or machine, whatever runs on it.

Examples:
  eaves power -- ./app
  eaves power -S 10s
  eaves power --info
  eaves power --sweep --svg energy.svg -- ./app")]
pub struct Args {
    /// Without a program, measure for this long
    #[arg(short = 'S', long, value_name = "TIME", default_value = "2s", value_parser = crate::arguments::time::<10>, conflicts_with = "command")]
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

fn parse_source(text: &str) -> Result<Source, String> {
    Source::ALL
        .into_iter()
        .find(|source| source.name().eq_ignore_ascii_case(text))
        .ok_or("expected perf, powercap or hwmon".into())
}

#[derive(serde::Serialize)]
struct Used {
    command: Vec<String>,
    exit: Option<Ending>,
    #[serde(flatten)]
    energy: Energy,
}

/// Of this machine. It may have no counter at all.
pub fn meter(root: &Root, only: Option<Source>) -> Meter<'_> {
    let sources = only.map_or(Source::ALL.to_vec(), |source| vec![source]);
    Meter::live(root, &sources)
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if args.info {
        return info::run(&args.root, &args.output);
    }
    if args.root.is_given() {
        return Err(crate::UsageError(
            "--root goes with --info: a copied tree uses no energy".into(),
        )
        .into());
    }
    let program = (!args.command.is_empty()).then(|| Program::find(&args.command)).transpose()?;
    let output = if program.is_some() {
        args.output.open_for(&args.command)
    } else {
        args.output.open(Stream::Stdout)
    }?;
    args.sweep.check_files(args.output.path(Stream::Stderr)?)?;
    let root = Root::live();
    let mut meter = meter(&root, args.source);
    // Before the program has run for hours in vain.
    if let Some(Problem { cause, remedy }) =
        meter.lack(Domain::Package).filter(|_| meter.is_empty() || args.sweep.is_wanted())
    {
        return Err(Problem::new(format!("cannot measure energy: {cause}"), remedy.clone()).into());
    }
    if args.sweep.is_wanted() {
        return sweep::run(&args.sweep, &args.command, &root, meter, output);
    }
    let (energy, exit) = match program {
        Some(program) => {
            let held = program.hold()?;
            meter.lap(Instant::now());
            let ended = held.release()?.wait(|| meter.poll(Instant::now()))?;
            (meter.lap(Instant::now()), Some(ended.reap()?.exit))
        }
        None => (for_a_time(&mut meter, args.duration)?, None),
    };
    let used = Used { command: lossy(&args.command), exit: exit.map(Ending::from), energy };
    words::write(output, &used, &used.energy.unavailable)
        .map(|()| exit.map_or(0, |exit| exit.status()))
}

/// Or until Ctrl-C.
fn for_a_time(meter: &mut Meter<'_>, length: Duration) -> anyhow::Result<Energy> {
    let (waiter, start) = (Waiter::new(ENDINGS)?, Instant::now());
    meter.lap(start);
    while start.elapsed() < length {
        let next = meter
            .poll(Instant::now())
            .map_or(start + length, |pause| (Instant::now() + pause).min(start + length));
        if let Woken::Signal(_) = waiter.wait(next, false)? {
            break;
        }
    }
    Ok(meter.lap(Instant::now()))
}

impl Report for Used {
    fn text(&self, look: &Look) -> String {
        let Energy { seconds, domains, unavailable } = &self.energy;
        let mut table = Table::new([Align::Left, Align::Right, Align::Right, Align::Left]);
        table.row(Tone::Heading, ["domain", "energy", "power", "origin"]);
        for Reading { place, source, origin, joules, watts } in domains {
            let origin = source
                .filter(|_| joules.is_some())
                .map_or(String::new(), |source| format!("{origin}, {}", source.name()));
            table.row(
                Tone::Plain,
                [place.label(), amount(*joules, "J"), amount(*watts, "W"), origin],
            );
        }
        // Cores and graphics lie within the package, and a platform holds them all.
        let total = |kind| self.energy.joules(kind, |_| true);
        if let Some(packages) = total(Domain::Package) {
            let (name, joules) = total(Domain::Dram)
                .map_or(("all packages", packages), |dram| ("packages + dram", packages + dram));
            table.row(
                Tone::Heading,
                [name, &amount(Some(joules), "J"), &amount(Some(joules / seconds), "W")],
            );
        }
        heading(look, &format!("Energy of the whole machine in {}", amount(Some(*seconds), "s")))
            + &table.render(look)
            + &gaps_text(unavailable, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |Reading { place, source, origin, joules, watts }: &Reading| {
            let words =
                [place.name.as_deref().unwrap_or(""), source.map_or("", Source::name), origin]
                    .map(Cell::text);
            let numbers = [Some(self.energy.seconds), *joules, *watts].map(optional);
            [&[Cell::text(place.kind.name()), optional(place.socket)][..], &numbers, &words]
                .concat()
        };
        [header("domain socket seconds joules watts name source origin")]
            .into_iter()
            .chain(self.energy.domains.iter().map(row))
            .collect()
    }
}
