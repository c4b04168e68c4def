//! Builds the plots of `--sweep` and `--energy`.

use eaves_model::energy::Energy;
use eaves_model::report::{Prediction, SweepPoint, SweepResult};

use super::view::View;
use crate::render::NumberStyle;
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};

/// A range that spans more than this factor gets a logarithmic axis.
const WIDE: i64 = 20;

pub fn of(view: &View) -> Vec<Chart> {
    let report = &view.report;
    let sweeps = report
        .sweep
        .iter()
        .zip(&report.loops)
        .flat_map(|(sweep, predicted)| of_sweep(sweep, predicted));
    let energies = report
        .loops
        .iter()
        .filter(|_| view.shows_energy)
        .filter_map(|it| Some(of_energy(it.energy.as_ref()?, it)));
    sweeps.chain(energies).collect()
}

fn of_sweep(sweep: &SweepResult, predicted: &Prediction) -> [Chart; 2] {
    let (first, last) = (sweep.points[0].value, sweep.points[sweep.points.len() - 1].value);
    let x = match () {
        () if sweep.is_over_cores => Axis::Count("cores"),
        () if last < 2 * first => Axis::Span("size"),
        () if last / first > WIDE => Axis::Logarithmic("size", ""),
        () => Axis::Count("size"),
    };
    let series = |name: String, of: &dyn Fn(&SweepPoint) -> Option<f64>| {
        let points: Vec<_> = sweep
            .points
            .iter()
            .filter_map(|point| Some((point.value as f64, of(point)?)))
            .collect();
        (!points.is_empty()).then_some(Series { name, points })
    };
    let speeds = [
        series("predicted".into(), &|point| {
            point
                .validation
                .as_ref()
                .map_or(point.prediction, |it| it.predicted)
                .map(|it| it.iterations_per_second)
        }),
        series("measured".into(), &|point| {
            Some(point.validation.as_ref()?.measured.iterations_per_second)
        }),
    ];
    let traffic = predicted.lines.keys().flat_map(|link| {
        [
            series(link.to_string(), &|point| point.lines.get(link).copied()),
            series(format!("{link}, counted"), &|point| {
                point.validation.as_ref()?.counted.get(link)?.lines
            }),
        ]
    });
    let chart = |what: &str, y, series| Chart {
        title: format!(
            "{what} of {}, for {} from {first} to {last}",
            predicted.title(),
            sweep.name
        ),
        kind: Kind::Lines(Lines { x: x.clone(), y, series, marks: Vec::new() }),
    };
    [
        chart("Speed", Axis::Linear("iterations", "It/s"), speeds.into_iter().flatten().collect()),
        chart("Traffic", Axis::Linear("cache lines per unit", ""), traffic.flatten().collect()),
    ]
}

/// Draws a line for the lowest clock, for the highest, and for the clocks of the best operating points.
fn of_energy(energy: &Energy, predicted: &Prediction) -> Chart {
    let ends = [energy.points.first(), energy.points.last()].into_iter().flatten();
    let mut clocks: Vec<f64> = ends
        .chain([&energy.least_energy, &energy.least_energy_delay])
        .map(|it| it.clock_hertz)
        .collect();
    clocks.sort_by(f64::total_cmp);
    clocks.dedup();
    let series = |clock: f64| Series {
        name: NumberStyle::with_unit("Hz", clock),
        points: energy
            .points
            .iter()
            .filter(|it| it.clock_hertz == clock)
            .map(|it| (it.cores.into(), it.joules / predicted.iterations * 1e9))
            .collect(),
    };
    let marks = vec![(energy.least_energy.cores.into(), "least energy".into())];
    let lines = Lines {
        x: Axis::Count("cores"),
        y: Axis::Linear("nJ per iteration", ""),
        series: clocks.into_iter().map(series).collect(),
        marks,
    };
    Chart {
        title: format!("Energy to solution of {}", predicted.title()),
        kind: Kind::Lines(lines),
    }
}
