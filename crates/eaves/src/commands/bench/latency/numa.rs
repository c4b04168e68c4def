//! `--numa`: the matrices of latency and bandwidth between nodes.

use eaves_bench::latency::numa::{self, Point};
use eaves_bench::{Budget, Host};

use crate::commands::bench::study::{Study, disturbance_warning, ending, flags};
use crate::output::Report;
use crate::render::chart::{Chart, Kind, Matrix};
use crate::render::machine_words::size;
use crate::render::{Cell, Look, header, optional, progress_bar};

#[derive(serde::Serialize)]
pub struct Distances {
    /// By the node of the CPUs, then by that of the memory.
    points: Vec<Point>,
    warnings: Vec<String>,
}

pub fn measure(
    host: &Host,
    cpus: &[u32],
    bytes: Option<u64>,
    budget: Budget,
) -> anyhow::Result<Distances> {
    let pairs = numa::pairs(host, &cpus.iter().copied().collect());
    anyhow::ensure!(
        !pairs.is_empty(),
        "the kernel shows no NUMA node for these CPUs\n  see: eaves topo"
    );
    let bar = progress_bar("NUMA nodes", pairs.len());
    let points: Vec<Point> = bar
        .wrap_iter(pairs.iter())
        .map(|pair| pair.measure(host, bytes, budget))
        .collect::<Result<_, _>>()?;
    let mut warnings = Vec::new();
    for point in &points {
        let pair = format!("from node {} to node {}", point.cpu_node, point.memory_node);
        warnings.extend(
            point
                .cause
                .as_ref()
                .zip(point.remedy)
                .map(|(cause, remedy)| format!("{pair} is n/a: {cause}; {remedy}")),
        );
        warnings.extend(
            (!point.disturbed.is_empty()).then(|| format!("{pair}: {}", flags(&point.disturbed))),
        );
    }
    warnings.extend(disturbance_warning(points.iter().map(|point| &point.disturbed)));
    Ok(Distances { points, warnings })
}

impl Study for Distances {
    fn charts(&self) -> Vec<Chart> {
        let rows: Vec<&[Point]> = self.points.chunk_by(|a, b| a.cpu_node == b.cpu_node).collect();
        let chart = |title: &str, unit, of: fn(&Point) -> Option<f64>| Chart {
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

impl Report for Distances {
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
