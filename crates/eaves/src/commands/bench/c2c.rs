//! `eaves bench c2c`.

use std::collections::HashMap;

use eaves_bench::Host;
use eaves_bench::c2c::{self, Point};

use super::study::{DISTURBED, Study, StudyArgs, ending, flags, select};
use crate::UsageError;
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::{Align, Cell, Look, NumberStyle, Table, Tone, header, optional, progress_bar};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves bench c2c -C S0 --svg c2c.svg")]
pub struct Args {
    /// The CPUs to pair [default: one of each core]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    #[command(flatten)]
    study: StudyArgs,
}

#[derive(serde::Serialize)]
struct Transfers {
    cpus: Vec<u32>,
    /// Each pair once, as a round trip has no direction.
    points: Vec<Point>,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let host = Host::here()?;
    let cores = host.one_per_core(&host.machine.limits.allowed);
    let cpus = match &args.cpus {
        Some(expression) => select(&host, expression)?,
        None if cores.len() > 1 => cores,
        None => host.cores_first(),
    };
    if cpus.len() < 2 {
        return Err(UsageError(format!(
            "c2c needs two CPUs or more, and has only CPU {}",
            cpus[0]
        ))
        .into());
    }
    let outputs = args.study.open()?;
    let pairs: Vec<(u32, u32)> = (0..cpus.len())
        .flat_map(|n| cpus[n + 1..].iter().map(|&to| (cpus[n], to)).collect::<Vec<_>>())
        .collect();
    let (budget, bar) =
        (args.study.budget(c2c::budget(pairs.len())), progress_bar("core to core", pairs.len()));
    let points: Vec<Point> = bar
        .wrap_iter(pairs.iter())
        .map(|&(from, to)| c2c::measure(from, to, budget))
        .collect::<Result<_, _>>()?;
    drop(bar);
    let disturbed = points.iter().filter(|point| !point.quality.disturbed.is_empty()).count();
    let warning = (disturbed > 0).then(|| {
        format!(
            "{disturbed} of {} pairs were disturbed; --csv shows which. {DISTURBED}",
            points.len()
        )
    });
    outputs.write(&Transfers { cpus, points, warnings: warning.into_iter().collect() })
}

impl Study for Transfers {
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

impl Report for Transfers {
    fn text(&self, look: &Look) -> String {
        let mut sorted: Vec<&Point> = self.points.iter().collect();
        sorted.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
        table.row(Tone::Heading, ["pair", "latency", "CPUs"]);
        for (name, rank) in
            [("nearest", 0), ("median", sorted.len() / 2), ("farthest", sorted.len() - 1)]
        {
            let Point { from, to, seconds, .. } = sorted[rank];
            table.row(
                Tone::Plain,
                [name, &NumberStyle::with_unit("s", *seconds), &format!("{from} and {to}")],
            );
        }
        table.render(look) + &ending(&self.charts(), &self.warnings, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let figures = [point.from.into(), point.to.into(), point.seconds, point.best_seconds]
                .map(Cell::number);
            [
                &figures[..],
                &[optional(point.quality.spread), Cell::text(flags(&point.quality.disturbed))],
            ]
            .concat()
        });
        [header("from to seconds best_seconds spread disturbed")].into_iter().chain(rows).collect()
    }
}
