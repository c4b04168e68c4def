//! `eaves top`: load, clock and power, laid out by topology.

mod metrics;
mod sample;
mod screen;
mod terminal;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use eaves_control::Gaps;
use eaves_topo::{Machine, Root};
use nix::sys::signal::Signal;

use super::place::chosen_cpus;
use super::waiting::{ENDINGS, Waiter, Woken};
use super::words::{self, gaps_text};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Cell, Look, header, optional};
use sample::{Sample, Sampler};
use terminal::{Key, Terminal};

/// The live view shows something this soon, whatever the interval.
const FIRST_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(after_help = "Keys: q ends it; the arrows, Page Up and Page Down scroll.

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
    #[arg(short = 't', long, value_name = "TIME", default_value = "1s", value_parser = crate::arguments::time::<10>)]
    interval: Duration,
    /// Report this many intervals, with no live view [default: 1 unless it writes to a terminal]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: Option<u32>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Samples {
    samples: Vec<Sample>,
    unavailable: Gaps,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (root, output) = (Root::live(), args.output.open(Stream::Stdout)?);
    let cpus = chosen_cpus(&Machine::read(&root)?, args.cpus.as_deref())?;
    let plan =
        (!args.groups.is_empty()).then(|| metrics::plan(&args.groups, cpus.clone())).transpose()?;
    let (mut sampler, interval) = (Sampler::start(&root, cpus, plan.as_ref())?, args.interval);
    if args.count.is_none()
        && !args.output.is_given()
        && std::io::stdout().is_terminal()
        && std::io::stdin().is_terminal()
    {
        return live(&mut sampler, interval).map(|()| 0);
    }
    let (waiter, start) = (Waiter::new(ENDINGS)?, Instant::now());
    let mut report = Samples { samples: Vec::new(), unavailable: Gaps::default() };
    for number in 1..=args.count.unwrap_or(1) {
        let Woken::Time = wait(&waiter, &mut sampler, start + interval * number, false)? else {
            break;
        };
        let sample = sampler.sample()?;
        report.unavailable.merge(&sample.unavailable);
        report.samples.push(sample);
    }
    words::write(output, &report, &report.unavailable).map(|()| 0)
}

/// Keeps the energy counters read meanwhile.
fn wait(
    waiter: &Waiter,
    sampler: &mut Sampler<'_>,
    until: Instant,
    on_input: bool,
) -> std::io::Result<Woken> {
    loop {
        let next = sampler.poll().map_or(until, |pause| until.min(Instant::now() + pause));
        match waiter.wait(next, on_input)? {
            Woken::Time if next < until => {}
            woken => return Ok(woken),
        }
    }
}

fn live(sampler: &mut Sampler<'_>, interval: Duration) -> anyhow::Result<()> {
    let waiter = Waiter::new(ENDINGS.into_iter().chain([Signal::SIGWINCH, Signal::SIGTSTP]))?;
    let mut terminal = Terminal::enter()?;
    let (mut due, mut latest, mut scroll) =
        (Instant::now() + interval.min(FIRST_INTERVAL), None, 0usize);
    loop {
        match wait(&waiter, sampler, due, true)? {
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
            let (look, height) = terminal.look();
            let text = screen::draw(sample, &look, height) + &gaps_text(&sample.unavailable, &look);
            scroll = terminal.show(&text, scroll)?;
        }
    }
}

impl Report for Samples {
    fn text(&self, look: &Look) -> String {
        let screens: Vec<String> =
            self.samples.iter().map(|sample| screen::draw(sample, look, usize::MAX)).collect();
        screens.join("\n") + &gaps_text(&self.unavailable, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let mut rows = vec![header("time scope id name value")];
        for sample in &self.samples {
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
                let name = reading.place.name.as_deref().unwrap_or(reading.place.kind.name());
                row("power", reading.place.socket, &format!("{name}_watts"), reading.watts);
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
