//! `eaves top`: its arguments, its live view and its report.

mod screen;
mod terminal;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use eaves_count::{Library, Plan};
use eaves_run::control::top::{self, Sampler, Samples};
use eaves_run::control::waiting::{TERMINATION_SIGNALS, Waiter, Woken};
use eaves_topo::{IdSet, Machine, Root};
use nix::sys::signal::Signal;

use super::selection::chosen_cpus;
use super::text::{self, unavailable_text};
use crate::mistakes::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::machine::title;
use crate::render::{Cell, TextStyle, header, optional};
use eaves_options::group_names;
use terminal::{Key, Terminal};

/// The live view shows its first sample after at most this time.
const FIRST_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(after_help = "Keys: q quits; the arrows, Page Up and Page Down scroll.

Examples:
  eaves top
  eaves top -g CPI
  eaves top -n 10 --csv")]
pub struct Args {
    /// Only these CPUs [default: all that are online]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Add this group's metrics, where the counters of whole CPUs may be read; may be repeated
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// The time between updates
    #[arg(short = 't', long, value_name = "TIME", default_value = "1s", value_parser = eaves_options::time::<10>)]
    interval: Duration,
    /// Report this many intervals, with no live view [default: 1 unless it writes to a terminal]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: Option<u32>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct TopReport {
    /// The name of the processor, which only the text shows.
    #[serde(skip)]
    title: String,
    #[serde(flatten)]
    collected: Samples,
}

fn plan(words: &[String], cpus: Option<IdSet>) -> anyhow::Result<Plan> {
    let library = Library::new(&Library::directories());
    let groups: Result<_, _> = group_names(words).map(|name| library.load(name)).collect();
    top::plan(groups.map_err(|error| UsageError(error.to_string()))?, cpus)
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (root, output) = (Root::live(), args.output.open(Stream::Stdout)?);
    let machine = Machine::read(&root)?;
    let (cpus, title) = (chosen_cpus(&machine, args.cpus.as_deref())?, title(&machine));
    let plan = (!args.groups.is_empty()).then(|| plan(&args.groups, cpus.clone())).transpose()?;
    let (mut sampler, interval) = (Sampler::start(&root, cpus, plan.as_ref())?, args.interval);
    if args.count.is_none()
        && !args.output.is_given()
        && std::io::stdout().is_terminal()
        && std::io::stdin().is_terminal()
    {
        return live(&mut sampler, &title, interval).map(|()| 0);
    }
    let report = TopReport {
        title,
        collected: top::collect(&mut sampler, interval, args.count.unwrap_or(1))?,
    };
    text::write(output, &report, &report.collected.unavailable).map(|()| 0)
}

fn live(sampler: &mut Sampler<'_>, title: &str, interval: Duration) -> anyhow::Result<()> {
    let waiter =
        Waiter::new(TERMINATION_SIGNALS.into_iter().chain([Signal::SIGWINCH, Signal::SIGTSTP]))?;
    let mut terminal = Terminal::enter()?;
    let (mut due, mut latest, mut scroll) =
        (Instant::now() + interval.min(FIRST_INTERVAL), None, 0usize);
    loop {
        match sampler.wait(&waiter, due, true)? {
            Woken::Time => (latest, due) = (Some(sampler.sample()?), Instant::now() + interval),
            Woken::Signal(Signal::SIGWINCH) => {}
            Woken::Signal(Signal::SIGTSTP) => terminal = terminal.suspend()?,
            Woken::Signal(_) => return Ok(()),
            Woken::Input => match terminal.key() {
                Key::Quit => return Ok(()),
                Key::Scroll(lines) => scroll = scroll.saturating_add_signed(lines),
            },
        }
        if let Some(sample) = &latest {
            let (text_style, height) = (terminal.text_style(), terminal.height());
            let text = screen::draw(title, sample, &text_style, height)
                + &unavailable_text(&sample.unavailable, &text_style);
            scroll = terminal.show(&text, scroll)?;
        }
    }
}

impl Report for TopReport {
    fn text(&self, text_style: &TextStyle) -> String {
        let screens: Vec<String> = self
            .collected
            .samples
            .iter()
            .map(|sample| screen::draw(&self.title, sample, text_style, usize::MAX))
            .collect();
        screens.join("\n") + &unavailable_text(&self.collected.unavailable, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let mut rows = vec![header("time scope id name value")];
        for sample in &self.collected.samples {
            let mut row = |scope: &str, id: Option<u32>, name: &str, value: Option<f64>| {
                rows.push(vec![
                    Cell::number(sample.time),
                    Cell::text(scope),
                    optional(id),
                    Cell::text(name),
                    optional(value),
                ]);
            };
            for reading in &sample.power {
                let name = reading.scope.name.as_deref().unwrap_or(reading.scope.kind.name());
                row("power", reading.scope.socket, &format!("{name}_watts"), reading.watts);
            }
            for metric in &sample.metrics {
                for (scope, values) in [("cpu", &metric.cpus), ("socket", &metric.sockets)] {
                    values
                        .iter()
                        .for_each(|(&id, &value)| row(scope, Some(id), &metric.name, Some(value)));
                }
            }
            for core in &sample.cores {
                row("core", core.id, "busy_at_least", core.busy.map(|busy| busy.at_least));
                row("core", core.id, "busy_at_most", core.busy.map(|busy| busy.at_most));
                for thread in &core.threads {
                    let figures = [
                        ("busy", thread.busy),
                        ("steal", thread.steal),
                        ("hertz", thread.hertz.map(|hertz| hertz as f64)),
                    ];
                    figures
                        .into_iter()
                        .for_each(|(name, value)| row("cpu", Some(thread.cpu), name, value));
                }
            }
        }
        rows
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Samples>("top", "eaves top");
}
