//! The result of `eaves bench latency`, against working-set size, as text, CSV and a chart.

use eaves_bench::latency::WorkingSetLatency;
use eaves_run::bench::latency::Latencies;

use crate::commands::bench::study::{
    Study, cache_marks, charts_and_warnings, describe_disturbances, percent,
};
use crate::output::Report;
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::machine::{known, size};
use crate::render::{Align, Cell, Table, TextStyle, Tone, header, optional};

impl Study for Latencies {
    fn charts(&self) -> Vec<Chart> {
        let curve = |name: &str, of: fn(&WorkingSetLatency) -> Option<f64>| Series {
            name: name.into(),
            points: self
                .points
                .iter()
                .filter_map(|point| Some((point.bytes as f64, of(point)?)))
                .collect(),
        };
        let mut series = vec![
            curve("small pages", |point| Some(point.seconds)),
            curve("huge pages", |point| point.huge_page_seconds),
        ];
        series.retain(|curve| !curve.points.is_empty());
        let (x, y) = (Axis::Bytes("working set"), Axis::Logarithmic("latency", "s"));
        let kind = Kind::Lines(Lines { x, y, series, marks: cache_marks(&self.capacities) });
        vec![Chart { title: format!("Latency of dependent loads on CPU {}", self.cpu), kind }]
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for Latencies {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table = Table::new(
            [&[Align::Right, Align::Left][..], &[Align::Right; 6], &[Align::Left]].concat(),
        );
        table.row(
            Tone::Heading,
            ["size", "in", "median", "best", "spread", "median", "huge pages", "TLB cost"],
        );
        table.row(Tone::Faint, ["", "", "ns", "ns", "", "cycles", "ns", "ns"]);
        let nanoseconds =
            |seconds: Option<f64>| known(seconds.map(|seconds| format!("{:.2}", seconds * 1e9)));
        for point in &self.points {
            let cells = [
                size(Some(point.bytes)),
                known(point.level),
                nanoseconds(Some(point.seconds)),
                nanoseconds(Some(point.best_seconds)),
                percent(point.quality.spread),
                format!("{:.1}", point.cycles),
                nanoseconds(point.huge_page_seconds),
                nanoseconds(point.tlb_seconds),
            ];
            table.toned_row(
                cells
                    .map(|cell| (Tone::Plain, cell))
                    .into_iter()
                    .chain([(Tone::Warning, describe_disturbances(&point.quality.disturbed))]),
            );
        }
        let charts = if self.points.len() > 1 { self.charts() } else { Vec::new() };
        table.render(text_style) + &charts_and_warnings(&charts, &self.warnings, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let figures = [
                Some(point.seconds),
                Some(point.best_seconds),
                Some(point.cycles),
                point.huge_page_seconds,
                point.tlb_seconds,
                point.quality.spread,
            ];
            let level = point.level.map_or(Cell::Empty, |level| Cell::text(level.to_string()));
            [
                &[Cell::number(point.bytes), level][..],
                &figures.map(optional),
                &[Cell::text(describe_disturbances(&point.quality.disturbed))],
            ]
            .concat()
        });
        [header("bytes level seconds best_seconds cycles huge_page_seconds tlb_seconds spread disturbed")].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Latencies>("bench-latency", "eaves bench latency");
}
