//! The result of `eaves bench barrier`.

use eaves_bench::barrier::Cost;
use serde::Serialize;

use crate::commands::bench::study::{Study, disturbance_warning, ending, flags, percent};
use crate::output::Report;
use crate::render::chart::{Chart, Kind};
use crate::render::machine_words::cpu_list;
use crate::render::{Align, Cell, Look, NumberStyle, Table, Tone, header, optional};

#[derive(Serialize)]
pub struct Point {
    pub placement: &'static str,
    pub cpus: Vec<u32>,
    pub threads: usize,
    pub implementation: &'static str,
    pub construct: &'static str,
    pub waiting: &'static str,
    #[serde(flatten)]
    pub cost: Cost,
}

/// A placement or a runtime.
#[derive(PartialEq, Serialize)]
pub struct Unavailable {
    pub what: String,
    pub cause: String,
    pub remedy: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Barriers {
    points: Vec<Point>,
    unavailable: Vec<Unavailable>,
    warnings: Vec<String>,
}

impl Point {
    fn place(&self) -> String {
        format!("{}: CPUs {}", self.placement, cpu_list(&self.cpus.iter().copied().collect()))
    }
}

impl Barriers {
    pub fn new(points: Vec<Point>, unavailable: Vec<Unavailable>) -> Self {
        let warnings =
            disturbance_warning(points.iter().map(|point| &point.cost.quality.disturbed));
        Self { points, unavailable, warnings }
    }

    fn by_placement(&self) -> impl Iterator<Item = &[Point]> {
        self.points.chunk_by(|a, b| (a.placement, &a.cpus) == (b.placement, &b.cpus))
    }
}

impl Study for Barriers {
    /// Apart for the two ways of waiting, as sleeping costs so much more.
    fn charts(&self) -> Vec<Chart> {
        let chart = |points: &[Point], waiting| {
            let alike = points.iter().filter(|point| point.waiting == waiting);
            let bars = alike.map(|point| {
                (format!("{} {}", point.implementation, point.construct), point.cost.seconds)
            });
            Chart {
                title: format!("{}, {waiting} waiting", points[0].place()),
                kind: Kind::Bars { unit: "s", bars: bars.collect() },
            }
        };
        self.by_placement()
            .flat_map(|points| ["active", "passive"].map(|waiting| chart(points, waiting)))
            .collect()
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for Barriers {
    fn text(&self, look: &Look) -> String {
        let mut text = String::new();
        for points in self.by_placement() {
            let mut table =
                Table::new([&[Align::Left; 3][..], &[Align::Right; 3], &[Align::Left]].concat());
            table.row(
                Tone::Heading,
                ["implementation", "construct", "waiting", "median", "best", "spread"],
            );
            for Point { implementation, construct, waiting, cost, .. } in points {
                let [median, best] = [cost.seconds, cost.best_seconds]
                    .map(|seconds| NumberStyle::with_unit("s", seconds));
                let (spread, flags) =
                    (percent(cost.quality.spread), flags(&cost.quality.disturbed));
                let cells = [*implementation, construct, waiting, &median, &best, &spread]
                    .map(|cell| (Tone::Plain, cell));
                table.toned_row(cells.into_iter().chain([(Tone::Warning, &*flags)]));
            }
            text += &format!(
                "{}\n{}\n",
                look.paint(Tone::Heading, &points[0].place()),
                table.render(look)
            );
        }
        for Unavailable { what, cause, remedy } in &self.unavailable {
            let remedy = remedy.map_or(String::new(), |remedy| format!("; {remedy}"));
            text += &look.paragraph(Tone::Faint, "n/a: ", &format!("{what}: {cause}{remedy}"));
        }
        text.trim_end().to_owned() + "\n" + &ending(&self.charts(), &self.warnings, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let (cost, cpus) = (&point.cost, cpu_list(&point.cpus.iter().copied().collect()));
            let words =
                [point.placement, &cpus, point.implementation, point.construct, point.waiting]
                    .map(Cell::text);
            let figures = [point.threads as f64, cost.seconds, cost.best_seconds].map(Cell::number);
            [
                &words[..],
                &figures,
                &[optional(cost.quality.spread), Cell::text(flags(&cost.quality.disturbed))],
            ]
            .concat()
        });
        let names = "placement cpus implementation construct waiting threads seconds best_seconds spread disturbed";
        [header(names)].into_iter().chain(rows).collect()
    }
}
