//! `eaves freq --measure`.

use eaves_bench::clock::{self, Point};
use eaves_bench::{Budget, Host};
use eaves_topo::IdSet;

use super::super::words::{amount, heading};
use crate::commands::bench::study::flags;
use crate::output::{Output, Report};
use crate::render::machine_words::cpu_list;
use crate::render::{Align, Cell, Look, Table, Tone, header, progress_bar};

const SECONDS_EACH: f64 = 0.2;

#[derive(serde::Serialize)]
struct Measured {
    /// One of each core. A point on one core is on the first.
    cpus: Vec<u32>,
    points: Vec<Point>,
}

pub fn run(cpus: Option<IdSet>, output: Output) -> anyhow::Result<u8> {
    let host = Host::here()?;
    let cpus = host.one_per_core(cpus.as_ref().unwrap_or(&host.machine.limits.allowed));
    let counts: IdSet = [1, cpus.len() as u32].into_iter().collect();
    let cases: Vec<_> = counts
        .iter()
        .flat_map(|count| clock::loads(&host).into_iter().map(move |load| (count as usize, load)))
        .collect();
    let bar = progress_bar("clock under load", cases.len());
    let measure =
        |(count, load)| clock::measure(&cpus[..count], load, Budget::exactly(SECONDS_EACH));
    let points = bar.wrap_iter(cases.into_iter()).map(measure).collect::<Result<_, _>>()?;
    drop(bar);
    output.write(&Measured { cpus, points }).map(|()| 0)
}

impl Report for Measured {
    fn text(&self, look: &Look) -> String {
        let mut table = Table::new([Align::Left, Align::Right, Align::Right, Align::Left]);
        table.row(Tone::Heading, ["load", "cores", "clock", "origin"]);
        for Point { isa, cores, hertz, quality } in &self.points {
            let origin = ["measured".into(), flags(&quality.disturbed)].join(", ");
            table.row(
                Tone::Plain,
                [
                    &isa.to_string(),
                    &cores.to_string(),
                    &amount(Some(*hertz), "Hz"),
                    origin.trim_end_matches(", "),
                ],
            );
        }
        let title = format!(
            "The clock of CPU {}, timed by a chain of one-cycle additions",
            cpu_list(&self.cpus.iter().copied().collect())
        );
        heading(look, &title) + &table.render(look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |point: &Point| {
            vec![
                Cell::text(point.isa.to_string()),
                Cell::number(point.cores),
                Cell::number(point.hertz),
                Cell::text(flags(&point.quality.disturbed)),
            ]
        };
        [header("isa cores hertz disturbed")]
            .into_iter()
            .chain(self.points.iter().map(row))
            .collect()
    }
}
