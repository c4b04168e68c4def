//! The result of `eaves bench latency --numa` as CSV and as heat maps.

use eaves_bench::latency::numa::NodeAccess;
use eaves_run::bench::latency::NumaMatrix;

use crate::commands::bench::study::{Study, ending, flags};
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::machine_words::size;
use crate::render::{Cell, Look, header, optional};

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
    fn text(&self, look: &Look) -> String {
        ending(&self.charts(), &self.warnings, look).trim_start().into()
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
                    Cell::text(flags(&point.disturbed)),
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
