//! `eaves bench c2c`: its options, and its result as text, CSV and a heat map.

use std::collections::HashMap;

use eaves_bench::c2c::PairLatency;
use eaves_run::bench::c2c::{self, CoreToCore};

use super::progress::with_progress;
use super::study::{Study, StudyArgs, charts_and_warnings, describe_disturbances};
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::{Align, Cell, NumberStyle, Table, TextStyle, Tone, header, optional};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves bench c2c -C S0 --svg c2c.svg")]
pub struct Args {
    /// The CPUs to pair [default: one of each core]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    study: StudyArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let plan = c2c::Plan::new(&c2c::Request { cpus: args.cpus, budget: args.study.budget() })?;
    let outputs = args.study.open()?;
    outputs.write(&with_progress(|progress| plan.measure(progress))?)
}

impl Study for CoreToCore {
    fn charts(&self) -> Vec<Chart> {
        let times: HashMap<_, _> =
            self.points.iter().map(|point| ((point.from, point.to), point.seconds)).collect();
        let between = |a, b| times.get(&(a, b)).or(times.get(&(b, a))).copied();
        let names: Vec<String> = self.cpus.iter().map(u32::to_string).collect();
        let cells =
            self.cpus.iter().map(|&a| self.cpus.iter().map(|&b| between(a, b)).collect()).collect();
        let matrix =
            Matrix { unit: "s", legend: "CPU to CPU", rows: names.clone(), columns: names, cells };
        vec![Chart {
            title: "One-way latency of a cache line that two cores write in turn".into(),
            kind: Kind::Matrix(matrix),
        }]
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for CoreToCore {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut sorted: Vec<&PairLatency> = self.points.iter().collect();
        sorted.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
        table.row(Tone::Heading, ["pair", "latency", "CPUs"]);
        for (name, rank) in
            [("nearest", 0), ("median", sorted.len() / 2), ("farthest", sorted.len() - 1)]
        {
            let PairLatency { from, to, seconds, .. } = sorted[rank];
            table.row(
                Tone::Plain,
                [name, &NumberStyle::with_unit("s", *seconds), &format!("{from} and {to}")],
            );
        }
        table.render(text_style) + &charts_and_warnings(&self.charts(), &self.warnings, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let figures = [point.from.into(), point.to.into(), point.seconds, point.best_seconds]
                .map(Cell::number);
            [
                &figures[..],
                &[
                    optional(point.quality.spread),
                    Cell::text(describe_disturbances(&point.quality.disturbed)),
                ],
            ]
            .concat()
        });
        [header("from to seconds best_seconds spread disturbed")].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<CoreToCore>("bench-c2c", "eaves bench c2c");
}
