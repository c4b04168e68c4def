//! `eaves smt compare`: its arguments and its report.

use std::ffi::OsString;

use eaves_control::smt::{Comparison, Summary, Verdict};
use eaves_result::statistics::Interval;
use eaves_run::control::smt_compare::{self, Outcome, Request, SmtReport};
use eaves_topo::{IdSet, Machine, Root};

use super::super::selection::chosen_cpus;
use super::super::text::{self, heading, unavailable_text};
use crate::output::{OutputArgs, Report, print_warnings};
use crate::render::{
    Align, Cell, NA, NumberStyle, Table, TextStyle, Tone, header, optional, printable,
};

#[derive(clap::Args)]
#[command(
    after_help = "The program gets its thread count from OMP_NUM_THREADS and similar variables, from its affinity
mask, from EAVES_THREADS, or from {threads} in its arguments. It must do the same work in every run.

Examples:
  eaves smt compare -- ./openmp-app
  eaves smt compare -C S0 -- xz -T{threads} -kf data
  eaves smt compare --copies -- ./serial-app"
)]
pub struct Args {
    /// Use only these CPUs [default: all]
    #[arg(short = 'C', long, value_name = "EXPR", conflicts_with = "siblings")]
    cpus: Option<String>,
    /// CPUs that share a core without the kernel knowing, such as 0,2. Repeat it for each core
    #[arg(long, value_name = "LIST")]
    siblings: Vec<IdSet>,
    /// Run one copy of a serial program on each CPU
    #[arg(long)]
    copies: bool,
    /// How often to run each placement, after one warm-up run
    #[arg(short, long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..=1000))]
    repeat: u16,
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let output = args.output.open_for(&args.command)?;
    let cpus = chosen_cpus(&Machine::read(&Root::live())?, args.cpus.as_deref())?;
    let request = Request {
        command: args.command,
        cpus,
        siblings: args.siblings,
        copies: args.copies,
        repeat: args.repeat.into(),
    };
    match smt_compare::compare(&request, &text::announce_run)? {
        Outcome::Compared { report, status } => {
            if !args.output.is_json_on_stream() {
                print_warnings(&report.warnings);
            }
            text::write(output, &report, &report.unavailable).map(|()| status)
        }
        Outcome::Incomplete { problem, warnings, status } => {
            print_warnings(&warnings);
            if status == 0 { Err(problem.into()) } else { Ok(status) }
        }
    }
}

fn verdict_text(comparison: &Comparison) -> String {
    let Comparison { placements, verdict, .. } = comparison;
    let (cores, all) = (&placements[0], &placements[placements.len() - 1]);
    let [gain, low, high] = [all.speedup.value, all.speedup.low, all.speedup.high]
        .map(|ratio| format!("{:+.1}%", 100.0 * (ratio - 1.0)));
    let change = format!(
        "all hardware threads give {gain} throughput ({low} to {high}) compared with one thread per core"
    );
    match verdict {
        Verdict::Helps => format!("SMT helps: {change}."),
        Verdict::Hurts => format!("SMT hurts: {change}. Run with `eaves pin -C cores`."),
        Verdict::NoDifference => format!("SMT makes no difference: {change}."),
        Verdict::Undecided => {
            format!("undecided: {change}. Raise --repeat, or stop other work.")
        }
        Verdict::NotExercised => format!(
            "none: the program kept {:.1} threads busy on {}, and {:.1} on {}. Pass it the thread count with {{threads}}, or use --copies.",
            cores.busy_threads,
            eaves_text::counted(cores.placement.cpus.len(), "CPU"),
            all.busy_threads,
            all.placement.cpus.len()
        ),
    }
}

impl Report for SmtReport {
    fn text(&self, text_style: &TextStyle) -> String {
        let placements = &self.comparison.placements;
        let mut table =
            Table::new([Align::Left].into_iter().chain(placements.iter().map(|_| Align::Right)));
        let mut row = |tone, label: &str, cell: &dyn Fn(&Summary) -> String| {
            table.row(tone, [label.into()].into_iter().chain(placements.iter().map(cell)))
        };
        row(Tone::Heading, "", &|summary| summary.placement.name.into());
        row(Tone::Plain, if self.copies { "copies" } else { "threads" }, &|summary| {
            summary.placement.cpus.len().to_string()
        });
        row(Tone::Plain, "on cores", &|summary| summary.placement.cores.to_string());
        row(Tone::Plain, "busy on average", &|summary| format!("{:.1}", summary.busy_threads));
        type Select = fn(&Summary) -> Interval;
        let figures: [(&str, &str, Select); 3] = [
            ("time", "s", |summary| summary.seconds),
            ("throughput", "runs/s", |summary| summary.runs_per_second),
            ("speed-up", "", |summary| summary.speedup),
        ];
        for (name, unit, select) in figures {
            let style = NumberStyle::rounded(
                unit,
                placements.iter().map(|summary| select(summary).value).fold(0.0, f64::max),
            );
            let label =
                if unit.is_empty() { name.into() } else { format!("{name} [{}]", style.unit) };
            row(Tone::Plain, &label, &|summary| style.format(select(summary).value));
            let bounds = |Interval { low, high, .. }| {
                if low == high {
                    String::new()
                } else {
                    format!("{} to {}", style.format(low), style.format(high))
                }
            };
            row(Tone::Faint, "  95% interval", &|summary| bounds(select(summary)));
        }
        let cpi = |cpi: Option<f64>| cpi.map_or(NA.into(), |cpi| format!("{cpi:.3}"));
        row(Tone::Plain, "CPI per thread", &|summary| cpi(summary.cpi_thread));
        row(Tone::Plain, "CPI per core", &|summary| cpi(summary.cpi_core));
        let title = format!(
            "{}: measured in {} interleaved rounds",
            printable(&self.command.join(" ")),
            self.comparison.rounds
        );
        heading(text_style, &title)
            + &table.render(text_style)
            + &unavailable_text(&self.unavailable, text_style)
            + "\n"
            + &text_style.paragraph(Tone::Heading, "verdict: ", &verdict_text(&self.comparison))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |summary: &Summary| {
            let intervals = [summary.seconds, summary.runs_per_second, summary.speedup]
                .into_iter()
                .flat_map(|it| [it.value, it.low, it.high]);
            let numbers = [
                summary.placement.cpus.len() as f64,
                summary.placement.cores as f64,
                summary.busy_threads,
            ]
            .into_iter()
            .chain(intervals);
            let ending = [
                optional(summary.cpi_thread),
                optional(summary.cpi_core),
                Cell::text(self.comparison.verdict.name()),
            ];
            [Cell::text(summary.placement.name)]
                .into_iter()
                .chain(numbers.map(Cell::number))
                .chain(ending)
                .collect()
        };
        let names = header(
            "placement threads cores busy_threads seconds seconds_low seconds_high runs_per_second runs_per_second_low \
             runs_per_second_high speedup speedup_low speedup_high cpi_thread cpi_core verdict",
        );
        [names].into_iter().chain(self.comparison.placements.iter().map(row)).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<crate::output::schema::MaybeRanked<SmtReport>>(
        "smt-compare",
        "eaves smt compare",
    );
}
