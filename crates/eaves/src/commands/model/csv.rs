//! The CSV form of `eaves model`, with a row for each loop or for each point of a sweep.

use eaves_ecm::{ByLink, Link};
use eaves_model::report::{ModelReport, Prediction, Speed, Validation};

use crate::render::Cell;

fn number(value: Option<impl ToString>) -> Cell {
    value.map_or(Cell::Empty, Cell::number)
}

/// The figures of one row, each with the name of its column.
fn figures(
    links: &[Link],
    lines: Option<&ByLink<f64>>,
    speed: Option<Speed>,
    validation: Option<&Validation>,
) -> Vec<(String, Cell)> {
    let per_link = links.iter().flat_map(|link| {
        let counted = validation.and_then(|it| it.counted.get(link)?.lines);
        [
            (format!("lines_{link}"), lines.and_then(|lines| lines.get(link).copied())),
            (format!("counted_lines_{link}"), counted),
        ]
    });
    let named = [
        ("cycles", speed.map(|it| it.cycles)),
        ("iterations_per_second", speed.map(|it| it.iterations_per_second)),
        ("flops_per_second", speed.map(|it| it.flops_per_second)),
        ("measured_cycles", validation.map(|it| it.measured.cycles)),
        ("measured_iterations_per_second", validation.map(|it| it.measured.iterations_per_second)),
        ("error", validation.and_then(|it| it.error)),
    ];
    per_link
        .chain(named.map(|(name, value)| (name.to_owned(), value)))
        .map(|(name, value)| (name, number(value)))
        .collect()
}

pub fn rows(report: &ModelReport) -> Vec<Vec<Cell>> {
    let links: Vec<Link> = report
        .machine
        .levels
        .windows(2)
        .map(|pair| Link { inner: pair[0], outer: pair[1] })
        .collect();
    let about = [
        "file",
        "function",
        "line",
        "unit_iterations",
        "in_core_origin",
        "swept",
        "value",
        "saturation_cores",
    ];
    let names = figures(&links, None, None, None).into_iter().map(|(name, _)| Cell::Text(name));
    let mut rows = vec![about.map(Cell::text).into_iter().chain(names).collect()];
    let row = |it: &Prediction, own: [Cell; 3], figures: Vec<(String, Cell)>| {
        let origin = it
            .in_core
            .as_ref()
            .and_then(|it| Some(Cell::text(serde_json::to_value(it.origin).ok()?.as_str()?)));
        let about = [
            Cell::text(&it.file),
            Cell::text(&it.function),
            Cell::number(it.line),
            Cell::number(it.unit_iterations),
            origin.unwrap_or(Cell::Empty),
        ];
        about.into_iter().chain(own).chain(figures.into_iter().map(|(_, cell)| cell)).collect()
    };
    for it in &report.loops {
        match &report.sweep {
            Some(sweep) => rows.extend(sweep.points.iter().map(|point| {
                let own = [Cell::text(&sweep.name), Cell::number(point.value), Cell::Empty];
                row(
                    it,
                    own,
                    figures(
                        &links,
                        Some(&point.lines),
                        point.prediction,
                        point.validation.as_ref(),
                    ),
                )
            })),
            None => {
                let own = [Cell::Empty, Cell::Empty, number(it.saturation_cores)];
                rows.push(row(
                    it,
                    own,
                    figures(&links, Some(&it.lines), it.prediction, it.validation.as_ref()),
                ));
            }
        }
    }
    rows
}
