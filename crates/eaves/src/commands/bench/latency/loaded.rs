//! The result of `eaves bench latency --loaded` as text, CSV and a chart.

use eaves_run::bench::latency::LoadedLatencies;
use eaves_text::counted;

use crate::commands::bench::study::{Study, charts_and_warnings, describe_disturbances, percent};
use crate::output::Report;
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::machine::size;
use crate::render::{Align, Cell, NumberStyle, Table, TextStyle, Tone, header, optional};

impl Study for LoadedLatencies {
    fn charts(&self) -> Vec<Chart> {
        let points =
            self.points.iter().map(|point| (point.bytes_per_second, point.seconds)).collect();
        let (x, y) =
            (Axis::Linear("bandwidth of the readers", "B/s"), Axis::Linear("latency", "s"));
        let kind = Kind::Lines(Lines {
            x,
            y,
            series: vec![Series { name: String::new(), points }],
            marks: Vec::new(),
        });
        let (bytes, readers) =
            (size(Some(self.points[0].bytes)), counted(self.cpus.len() - 1, "reader"));
        vec![Chart {
            title: format!("Latency in {bytes} on CPU {}, with {readers}", self.cpus[0]),
            kind,
        }]
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for LoadedLatencies {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table = Table::new([&[Align::Right; 4][..], &[Align::Left]].concat());
        table.row(Tone::Heading, ["readers busy", "bandwidth", "latency", "spread"]);
        for point in &self.points {
            let cells = [
                format!("{:.0}%", 100.0 * point.duty),
                NumberStyle::with_unit("B/s", point.bytes_per_second),
                NumberStyle::with_unit("s", point.seconds),
                percent(point.quality.spread),
            ];
            table.toned_row(
                cells
                    .map(|cell| (Tone::Plain, cell))
                    .into_iter()
                    .chain([(Tone::Warning, describe_disturbances(&point.quality.disturbed))]),
            );
        }
        table.render(text_style) + &charts_and_warnings(&self.charts(), &self.warnings, text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let figures = [
                point.bytes as f64,
                point.readers as f64,
                point.duty,
                point.bytes_per_second,
                point.seconds,
            ];
            [
                &figures.map(Cell::number)[..],
                &[
                    optional(point.quality.spread),
                    Cell::text(describe_disturbances(&point.quality.disturbed)),
                ],
            ]
            .concat()
        });
        [header("bytes readers duty bytes_per_second seconds spread disturbed")]
            .into_iter()
            .chain(rows)
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<LoadedLatencies>(
        "bench-latency-loaded",
        "eaves bench latency --loaded",
    );
}
