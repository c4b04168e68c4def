//! The result of `eaves bench KERNEL` as a chart: bars, or curves against size or threads.

use eaves_bench::throughput::Rates;
use eaves_run::bench::kernel::{KernelResult, Measurement, Shape};
use eaves_text::counted;

use super::words::{has_modes, title};
use crate::commands::bench::study::cache_marks;
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::machine::{cpu_list, size};

/// The rate that the chart shows.
fn rate(result: &KernelResult, rates: &Rates) -> f64 {
    if result.is_compute_bound() { rates.flops_per_second } else { rates.bytes_per_second }
}

fn bars(result: &KernelResult) -> Vec<(String, f64)> {
    let groups = result
        .points
        .iter()
        .flat_map(|row| row.throughput.groups.iter().map(move |group| (row, group)));
    let bar = groups.map(|(row, group)| {
        let parts = [
            group.level.map(|level| level.to_string()),
            Some(size(Some(group.rates.bytes))),
            (row.throughput.groups.len() > 1)
                .then(|| format!("CPUs {}", cpu_list(&group.cpus.iter().copied().collect()))),
            has_modes(result).then(|| row.mode.name().to_owned()),
        ];
        (parts.into_iter().flatten().collect::<Vec<_>>().join(", "), rate(result, &group.rates))
    });
    bar.collect()
}

pub fn chart(result: &KernelResult) -> Chart {
    let unit = if result.is_compute_bound() { "FLOP/s" } else { "B/s" };
    let is_sweep = result.shape == Shape::Sweep;
    let threads = |row: &Measurement| row.throughput.rates.threads;
    let curves =
        result.points.chunk_by(|a, b| a.mode == b.mode && (!is_sweep || threads(a) == threads(b)));
    let series = curves.map(|rows| {
        let x = |rates: &Rates| if is_sweep { rates.bytes as f64 } else { rates.threads as f64 };
        let name = [
            is_sweep.then(|| counted(threads(&rows[0]), "thread")),
            has_modes(result).then(|| rows[0].mode.name().into()),
        ];
        Series {
            name: name.into_iter().flatten().collect::<Vec<_>>().join(", "),
            points: rows
                .iter()
                .map(|row| (x(&row.throughput.rates), rate(result, &row.throughput.rates)))
                .collect(),
        }
    });
    let lines = |x, marks| {
        Kind::Lines(Lines {
            x,
            y: Axis::Linear("throughput", unit),
            series: series.collect(),
            marks,
        })
    };
    let kind = match result.shape {
        Shape::Points => Kind::Bars { unit, bars: bars(result) },
        Shape::Sweep => lines(Axis::Bytes("working set"), cache_marks(&result.capacities)),
        Shape::Scale => {
            let mut counts: Vec<usize> =
                result.saturation.iter().filter_map(|each| each.threads).collect();
            counts.sort_unstable();
            counts.dedup();
            lines(
                Axis::Count("threads"),
                counts.into_iter().map(|count| (count as f64, "saturated".into())).collect(),
            )
        }
    };
    Chart { title: title(result), kind }
}
