//! `eaves prefetch`: its arguments and its report.

use eaves_control::Prefetcher;
use eaves_control::prefetch::{self, State};
use eaves_run::control::prefetch::{PrefetcherStates, read, switch};
use eaves_topo::{IdSet, Machine, Root};

use super::change::ChangeArgs;
use super::selection::chosen_cpus;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine::cpu_list;
use crate::render::{Align, Cell, Table, TextStyle, Tone, header};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(after_help = "Examples:
  eaves prefetch
  eaves prefetch off -- ./app
  eaves prefetch off l2-stream,l2-adjacent -C S0 -- ./app")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only these CPUs
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Switch prefetchers on
    #[command(after_help = "Example:\n  eaves prefetch on -C 0-3 -- ./app")]
    On(SwitchArgs),
    /// Switch prefetchers off
    #[command(after_help = "Example:\n  eaves prefetch off -C 0-3 -- ./app")]
    Off(SwitchArgs),
}

#[derive(clap::Args)]
struct SwitchArgs {
    /// The prefetchers, as `eaves prefetch` lists them [default: all]
    #[arg(value_name = "NAME", value_delimiter = ',', value_parser = prefetch::parse)]
    names: Vec<Prefetcher>,
    /// Only the cores of these CPUs [default: all]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let machine = Machine::read(&Root::live())?;
    let chosen = |cpus: Option<String>| {
        anyhow::Ok(chosen_cpus(&machine, cpus.as_deref())?.unwrap_or(machine.limits.online.clone()))
    };
    let (on, SwitchArgs { names, cpus, change }) = match args.action {
        Some(Action::On(args)) => (true, args),
        Some(Action::Off(args)) => (false, args),
        None => {
            let output = args.output.open(Stream::Stdout)?;
            return output.write_or_drop(&read(&machine, &chosen(args.cpus)?)?).map(|()| 0);
        }
    };
    let cpus = chosen(cpus)?;
    change.run(switch(machine, &cpus, &names, on)?)
}

impl Report for PrefetcherStates {
    fn text(&self, text_style: &TextStyle) -> String {
        let list = |cpus: &IdSet| if cpus.is_empty() { "-".into() } else { cpu_list(cpus) };
        let mut table = Table::new([Align::Left; 4]);
        table.row(Tone::Heading, ["prefetcher", "on", "off", "it fetches"]);
        for state in &self.prefetchers {
            table.row(
                Tone::Plain,
                [prefetch::name(state.name), &list(&state.on), &list(&state.off), state.meaning],
            );
        }
        table.render(text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |state: &State| {
            [prefetch::name(state.name), &state.on.to_string(), &state.off.to_string()]
                .map(Cell::text)
                .into()
        };
        [header("prefetcher on off")].into_iter().chain(self.prefetchers.iter().map(row)).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<crate::output::schema::MaybeRanked<PrefetcherStates>>(
        "prefetch",
        "eaves prefetch, eaves prefetch on, eaves prefetch off",
    );
}
