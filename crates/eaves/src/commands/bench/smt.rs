//! `eaves bench smt`: its options, and its result as text, CSV and heat maps.

use eaves_bench::Budget;
use eaves_bench::smt::{Contention, Pairing, Workload};
use eaves_run::bench::smt::{self, Interference, TestedPair};
use eaves_text::counted;

use super::progress::with_progress;
use super::study::{Study, StudyArgs, charts_and_warnings};
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::machine::size;
use crate::render::{Cell, TextStyle, Tone, header};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  eaves bench smt            finds the siblings, and measures the first two
  eaves bench smt -C 0,1     measures these two, siblings or not")]
pub struct Args {
    /// The CPUs to search for siblings; exactly two are measured even if they are not siblings [default: all]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    study: StudyArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let budget = args.study.budget().unwrap_or(Budget::DEFAULT);
    let plan = smt::Plan::new(smt::Request { cpus: args.cpus, budget })?;
    let outputs = args.study.open()?;
    outputs.write(&with_progress(|progress| plan.measure(progress))?)
}

impl Study for Interference {
    fn charts(&self) -> Vec<Chart> {
        let names: Vec<String> = Workload::ALL.map(|kind| kind.name().into()).into();
        let chart = |title: &str, unit, of: fn(&Pairing) -> f64| {
            let cells = self
                .points
                .chunks(names.len())
                .map(|row| row.iter().map(|point| Some(of(point))).collect())
                .collect();
            let matrix = Matrix {
                unit,
                legend: "the row's workload, beside the column's",
                rows: names.clone(),
                columns: names.clone(),
                cells,
            };
            Chart { title: title.into(), kind: Kind::Matrix(matrix) }
        };
        let charts = self.cpus.map(|_| {
            [
                chart("Throughput, relative to running alone", "%", |point| 100.0 * point.speed),
                chart("99th-percentile latency, relative to running alone", "%", |point| {
                    100.0 * point.tail_seconds / point.tail_alone_seconds
                }),
            ]
        });
        charts.into_iter().flatten().collect()
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for Interference {
    fn text(&self, text_style: &TextStyle) -> String {
        let line = |label, measured, claimed| {
            let pairs = self.pairs.iter().filter(|pair| {
                (pair.measured.are_siblings, pair.kernel_calls_siblings) == (measured, claimed)
            });
            let words = |TestedPair {
                             measured: Contention { cpus: [a, b], speed, .. }, ..
                         }: &TestedPair| {
                format!("{a},{b} ({:.0}%)", 100.0 * speed)
            };
            let pairs: Vec<String> = pairs.map(words).collect();
            if pairs.is_empty() {
                String::new()
            } else {
                text_style.paragraph(Tone::Plain, label, &pairs.join("  "))
            }
        };
        let title = format!(
            "Integer throughput beside a busy CPU, in {}",
            counted(self.pairs_tried, "pair")
        );
        let measured = match self.cpus {
            Some([a, b]) => format!(
                "\nMeasured on CPU {a} beside CPU {b}, with arrays of {}.\n",
                size(self.bytes)
            ),
            None => {
                "\n".to_owned()
                    + &text_style.paragraph(
                        Tone::Warning,
                        "n/a: ",
                        "how siblings slow each other, as no two of these CPUs share a core",
                    )
                    + &text_style
                        .remedy(5, "turn SMT on, or measure two separate cores with -C A,B")
            }
        };
        [
            text_style.paint(Tone::Heading, &title) + "\n",
            line("  siblings                   ", true, true),
            line("  hidden siblings            ", true, false),
            line("  siblings in name only      ", false, true),
            line("  slowest of separate cores  ", false, false),
            measured,
            charts_and_warnings(&self.charts(), &self.warnings, text_style),
        ]
        .concat()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |record, cpus: [u32; 2], words: [&str; 2], speed: f64, rest: [Cell; 3]| {
            [
                &[Cell::text(record)][..],
                &cpus.map(Cell::number),
                &words.map(Cell::text),
                &[Cell::number(speed)],
                &rest,
            ]
            .concat()
        };
        let pairs = self.pairs.iter().map(|TestedPair { measured, .. }| {
            let record = if measured.are_siblings { "siblings" } else { "separate" };
            row(record, measured.cpus, ["integer"; 2], measured.speed, [const { Cell::Empty }; 3])
        });
        let points = self.points.iter().zip(self.cpus.iter().cycle()).map(|(point, &cpus)| {
            let rest =
                [point.spread, point.tail_seconds, point.tail_alone_seconds].map(Cell::number);
            row("pairing", cpus, [point.kind.name(), point.beside.name()], point.speed, rest)
        });
        [header("record cpu other_cpu kind beside speed spread tail_seconds tail_alone_seconds")]
            .into_iter()
            .chain(pairs)
            .chain(points)
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Interference>("bench-smt", "eaves bench smt");
}
