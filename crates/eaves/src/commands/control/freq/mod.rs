//! `eaves freq`: shows, measures and sets the clocks.

mod measure;

use std::collections::BTreeMap;

use eaves_control::Governor;
use eaves_control::freq::{ClockChange, Clocks, Limits, Policy, Speed, parse_governor};
use eaves_run::control::freq;
use eaves_topo::{IdSet, Machine, Root};

use super::change::ChangeArgs;
use super::selection::{RootArgs, chosen_cpus};
use super::text::{self, gigahertz, unavailable_text};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine::cpu_list;
use crate::render::{Align, Cell, NA, Table, TextStyle, Tone, header, optional};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(after_help = "Examples:
  eaves freq
  eaves freq --measure
  eaves freq set --clock 2.3GHz --turbo off -- ./app")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Measure the real clock under scalar and vector load, on one core and on all
    #[arg(long, conflicts_with = "root")]
    measure: bool,
    /// Only these CPUs
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    root: RootArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set the governor, the limits, turbo or the uncore clock
    Set(SetArgs),
}

#[derive(clap::Args)]
#[command(
    after_help = "A CLOCK is a number with its unit, such as 2.3GHz, or min, base or max.\n\nExample:\n  eaves freq set --governor performance --turbo off -- ./app"
)]
struct SetArgs {
    /// Only these CPUs, and the uncore of their sockets [default: all]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Settings {
    /// The cpufreq governor; `eaves freq` lists those available
    #[arg(short, long, value_name = "NAME", value_parser = parse_governor)]
    governor: Option<Governor>,
    /// Fix the cores at one clock: both --min and --max
    #[arg(long, value_name = "CLOCK", conflicts_with_all = ["min", "max"])]
    clock: Option<Speed>,
    /// The cores' lowest clock
    #[arg(long, value_name = "CLOCK")]
    min: Option<Speed>,
    /// The cores' highest clock
    #[arg(long, value_name = "CLOCK")]
    max: Option<Speed>,
    /// Allow or forbid clocks above base, on all CPUs
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    turbo: Option<bool>,
    /// Fix the uncore at one clock
    #[arg(long, value_name = "CLOCK", conflicts_with_all = ["uncore_min", "uncore_max"])]
    uncore: Option<Speed>,
    /// The uncore's lowest clock
    #[arg(long, value_name = "CLOCK")]
    uncore_min: Option<Speed>,
    /// The uncore's highest clock
    #[arg(long, value_name = "CLOCK")]
    uncore_max: Option<Speed>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(Action::Set(args)) = args.action {
        return set(args);
    }
    let (root, output) = (args.root.open()?, args.output.open(Stream::Stdout)?);
    let cpus = chosen_cpus(&Machine::read(&root)?, args.cpus.as_deref())?;
    if args.measure {
        return measure::run(cpus.as_ref(), output);
    }
    let clocks = freq::read(&root, cpus.as_ref());
    text::write(output, &clocks, &clocks.unavailable).map(|()| 0)
}

fn set(SetArgs { cpus, settings, change }: SetArgs) -> anyhow::Result<u8> {
    let machine = Machine::read(&Root::live())?;
    change.run(freq::set(ClockChange {
        target: chosen_cpus(&machine, cpus.as_deref())?.map(|cpus| freq::target(&machine, cpus)),
        governor: settings.governor,
        turbo: settings.turbo,
        core: Limits { min: settings.min.or(settings.clock), max: settings.max.or(settings.clock) },
        uncore: Limits {
            min: settings.uncore_min.or(settings.uncore),
            max: settings.uncore_max.or(settings.uncore),
        },
    }))
}

fn range(min: u64, max: u64) -> String {
    format!("{} to {}", gigahertz(Some(min)), gigahertz(Some(max)))
}

impl Report for Clocks {
    fn text(&self, text_style: &TextStyle) -> String {
        let Clocks { policies, turbo, uncores, unavailable } = self;
        let mut table = Table::new([Align::Left; 6]);
        table.row(Tone::Heading, ["", "governor", "min", "max", "base", "hardware"]);
        let mut cpus_by_row: BTreeMap<[String; 5], Vec<u32>> = BTreeMap::new();
        for policy in policies {
            let governor =
                policy.preference.as_ref().map_or(policy.governor.clone(), |preference| {
                    format!("{} ({preference})", policy.governor)
                });
            let [min, max, base] =
                [Some(policy.min_hertz), Some(policy.max_hertz), policy.base_hertz].map(gigahertz);
            let cells = [
                governor,
                min,
                max,
                base,
                range(policy.hardware_min_hertz, policy.hardware_max_hertz),
            ];
            cpus_by_row.entry(cells).or_default().extend(policy.cpus.iter());
        }
        let mut rows: Vec<(IdSet, _)> = cpus_by_row
            .into_iter()
            .map(|(cells, cpus)| (cpus.into_iter().collect(), cells))
            .collect();
        rows.sort();
        for (cpus, cells) in rows {
            table.row(Tone::Plain, [format!("CPU {}", cpu_list(&cpus))].into_iter().chain(cells));
        }
        for uncore in uncores {
            let [min, max] =
                [uncore.min_hertz, uncore.max_hertz].map(|hertz| gigahertz(Some(hertz)));
            let name = uncore
                .die
                .map_or(uncore.name.clone(), |die| format!("uncore {}.{}", die.package, die.index));
            table.row(
                Tone::Plain,
                [
                    &name,
                    "",
                    &min,
                    &max,
                    "",
                    &range(uncore.hardware_min_hertz, uncore.hardware_max_hertz),
                ],
            );
        }

        let line = |label: &str, text: &str| {
            text_style.paragraph(Tone::Faint, &format!("  {label:11}"), text)
        };
        let mut text = if policies.is_empty() && uncores.is_empty() {
            String::new()
        } else {
            table.render(text_style) + "\n"
        };
        text += &line("driver", policies.first().map_or(NA, |policy| &policy.driver));
        text += &line("turbo", turbo.map_or(NA, |on| if on { "on" } else { "off" }));
        if let Some(Policy { governors, steps_hertz, .. }) = policies.first() {
            let steps: Vec<String> =
                steps_hertz.iter().map(|&hertz| (hertz as f64 / 1e9).to_string()).collect();
            text += &line("governors", &governors.join(" "));
            text += &line(
                "steps",
                &if steps.is_empty() {
                    "any clock in the hardware's range".into()
                } else {
                    steps.join(" ") + " GHz"
                },
            );
        }
        let hint = if policies.is_empty() {
            "\n`eaves freq --measure` can still measure the real clock.\n"
        } else {
            ""
        };
        text + &unavailable_text(unavailable, text_style) + hint
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let turbo = self.turbo.map_or(Cell::Empty, |on| Cell::text(on.to_string()));
        let policies = self.policies.iter().map(|policy| {
            let words = [
                format!("policy{}", policy.id),
                policy.cpus.to_string(),
                policy.driver.clone(),
                policy.governor.clone(),
            ];
            let limits = [
                policy.min_hertz,
                policy.max_hertz,
                policy.hardware_min_hertz,
                policy.hardware_max_hertz,
            ];
            [
                &words.map(Cell::Text)[..],
                &limits.map(Cell::number),
                &[optional(policy.base_hertz), turbo.clone()],
            ]
            .concat()
        });
        let uncores = self.uncores.iter().map(|uncore| {
            let limits = [
                uncore.min_hertz,
                uncore.max_hertz,
                uncore.hardware_min_hertz,
                uncore.hardware_max_hertz,
            ];
            [
                &[&uncore.name, "", "", ""].map(Cell::text)[..],
                &limits.map(Cell::number),
                &[Cell::Empty, Cell::Empty],
            ]
            .concat()
        });
        let names = header(
            "name cpus driver governor min_hertz max_hertz hardware_min_hertz hardware_max_hertz base_hertz turbo",
        );
        [names].into_iter().chain(policies).chain(uncores).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<crate::output::schema::MaybeRanked<Clocks>>(
        "freq",
        "eaves freq, eaves freq set",
    );
}
