//! The result of `eaves bench latency --numa` as CSV and as heat maps.

use eaves_bench::latency::numa::NodeAccess;
use eaves_run::bench::latency::NumaMatrix;

use crate::commands::bench::study::{Study, charts_and_warnings, describe_disturbances};
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::machine::size;
use crate::render::{Cell, TextStyle, header, optional};

impl Study for NumaMatrix {
    fn charts(&self) -> Vec<Chart> {
        let rows: Vec<&[NodeAccess]> =
            self.points.chunk_by(|a, b| a.cpu_node == b.cpu_node).collect();
        let chart = |title: &str, unit, of: fn(&NodeAccess) -> Option<f64>| Chart {
            title: format!(
                "{title}, in {}",
                size(self.points.iter().map(|point| point.bytes).min())
            ),
            kind: Kind::Matrix(Matrix {
                unit,
                legend: "CPUs down, memory across",
                rows: rows.iter().map(|row| format!("node {}", row[0].cpu_node)).collect(),
                columns: rows[0]
                    .iter()
                    .map(|point| format!("node {}", point.memory_node))
                    .collect(),
                cells: rows.iter().map(|row| row.iter().map(of).collect()).collect(),
            }),
        };
        vec![
            chart("Latency of one thread", "s", |point| point.seconds),
            chart("Load bandwidth of all the node's cores", "B/s", |point| point.bytes_per_second),
        ]
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for NumaMatrix {
    fn text(&self, text_style: &TextStyle) -> String {
        charts_and_warnings(&self.charts(), &self.warnings, text_style).trim_start().into()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            let counts = [
                point.cpu_node.into(),
                point.memory_node.into(),
                point.bytes,
                point.threads as u64,
            ]
            .map(Cell::number);
            [
                &counts[..],
                &[
                    optional(point.seconds),
                    optional(point.bytes_per_second),
                    Cell::text(describe_disturbances(&point.disturbed)),
                ],
            ]
            .concat()
        });
        [header("cpu_node memory_node bytes threads seconds bytes_per_second disturbed")]
            .into_iter()
            .chain(rows)
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<NumaMatrix>("bench-latency-numa", "eaves bench latency --numa");
}
