//! `eaves bench barrier`: its options, and its result as text, CSV and charts.

use eaves_bench::Budget;
use eaves_bench::barrier::openmp::WaitPolicy;
use eaves_run::bench::barrier::{self, BarrierCost, BarrierCosts, Unavailable};

use super::progress::with_progress;
use super::study::{
    Study, StudyArgs, charts_and_warnings, describe_disturbances, percent, this_program,
};
use crate::output::Report;
use crate::render::chart::{Chart, Kind};
use crate::render::machine::cpu_list;
use crate::render::{Align, Cell, NumberStyle, Table, TextStyle, Tone, header, optional};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves bench barrier --svg barrier.svg")]
pub struct Args {
    /// Only these CPUs [default: SMT siblings, a shared cache, a socket, and across sockets]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Run one OpenMP measurement as the child process of another eaves
    #[arg(long, hide = true)]
    openmp_job: Option<String>,
    #[command(flatten)]
    study: StudyArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(job) = &args.openmp_job {
        std::io::Write::write_all(&mut std::io::stdout(), &barrier::run_openmp_job(job)?)?;
        return Ok(0);
    }
    let plan = barrier::Plan::new(barrier::Request {
        cpus: args.cpus,
        budget: args.study.budget().unwrap_or(Budget::DEFAULT),
        openmp_worker: this_program(&["bench", "barrier", "--openmp-job"])?,
    })?;
    let outputs = args.study.open()?;
    outputs.write(&with_progress(|progress| plan.measure(progress))?)
}

fn heading(point: &BarrierCost) -> String {
    format!("{}: CPUs {}", point.placement, cpu_list(&point.cpus.iter().copied().collect()))
}

fn by_placement(result: &BarrierCosts) -> impl Iterator<Item = &[BarrierCost]> {
    result.points.chunk_by(|a, b| (a.placement, &a.cpus) == (b.placement, &b.cpus))
}

impl Study for BarrierCosts {
    /// Each wait policy has its own chart, because passive waiting costs so much more.
    fn charts(&self) -> Vec<Chart> {
        let chart = |points: &[BarrierCost], waiting: WaitPolicy| {
            let alike = points.iter().filter(|point| point.waiting == waiting);
            let bars = alike.map(|point| {
                (format!("{} {}", point.implementation, point.construct.name()), point.cost.seconds)
            });
            Chart {
                title: format!("{}, {} waiting", heading(&points[0]), waiting.name()),
                kind: Kind::Bars { unit: "s", bars: bars.collect() },
            }
        };
        by_placement(self)
            .flat_map(|points| WaitPolicy::BOTH.map(|waiting| chart(points, waiting)))
            .collect()
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for BarrierCosts {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut text = String::new();
        for points in by_placement(self) {
            let mut table =
                Table::new([&[Align::Left; 3][..], &[Align::Right; 3], &[Align::Left]].concat());
            table.row(
                Tone::Heading,
                ["implementation", "construct", "waiting", "median", "best", "spread"],
            );
            for BarrierCost { implementation, construct, waiting, cost, .. } in points {
                let [median, best] = [cost.seconds, cost.best_seconds]
                    .map(|seconds| NumberStyle::with_unit("s", seconds));
                let (spread, flags) =
                    (percent(cost.quality.spread), describe_disturbances(&cost.quality.disturbed));
                let cells =
                    [*implementation, construct.name(), waiting.name(), &median, &best, &spread]
                        .map(|cell| (Tone::Plain, cell));
                table.toned_row(cells.into_iter().chain([(Tone::Warning, &*flags)]));
            }
            text += &format!(
                "{}\n{}\n",
                text_style.paint(Tone::Heading, &heading(&points[0])),
                table.render(text_style)
            );
        }
        for Unavailable { what, cause, remedy } in &self.unavailable {
            let remedy = remedy.map_or(String::new(), |remedy| format!("; {remedy}"));
            text +=
                &text_style.paragraph(Tone::Faint, "n/a: ", &format!("{what}: {cause}{remedy}"));
        }
        text.trim_end().to_owned()
            + "\n"
            + &charts_and_warnings(&self.charts(), &self.warnings, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let (cost, cpus) = (&point.cost, cpu_list(&point.cpus.iter().copied().collect()));
            let words = [
                point.placement,
                &cpus,
                point.implementation,
                point.construct.name(),
                point.waiting.name(),
            ]
            .map(Cell::text);
            let figures = [point.threads as f64, cost.seconds, cost.best_seconds].map(Cell::number);
            [
                &words[..],
                &figures,
                &[
                    optional(cost.quality.spread),
                    Cell::text(describe_disturbances(&cost.quality.disturbed)),
                ],
            ]
            .concat()
        });
        let names = "placement cpus implementation construct waiting threads seconds best_seconds spread disturbed";
        [header(names)].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<BarrierCosts>("bench-barrier", "eaves bench barrier");
}
