//! The CSV form of `eaves stat`: one figure a row, so the columns are the same for every group.

use eaves_count::{Figure, Measurement, Region, Thread};

use super::json::number;
use crate::render::Cell;

const HEADER: [&str; 12] = [
    "region", "scope", "thread", "pid", "tid", "cpu", "figure", "value", "unit", "origin", "cause",
    "remedy",
];

pub fn rows(measurement: &Measurement) -> Vec<Vec<Cell>> {
    let mut rows = vec![HEADER.map(Cell::text).to_vec()];
    let mut add = |region: &Region, whose: [Cell; 4], index: usize, figure: Figure| {
        let (column, cause) = (&measurement.columns[index], figure.cause());
        let rest = [
            Cell::text(&column.name),
            number(figure).map_or(Cell::Empty, Cell::number),
            Cell::text(&column.unit),
            Cell::text(figure.origin().name()),
            cause.map_or(Cell::Empty, |cause| Cell::text(&*cause.cause)),
            cause.map_or(Cell::Empty, |cause| Cell::text(&*cause.remedy)),
        ];
        rows.push(
            [Cell::text(&region.name), Cell::text(region.scope.name())]
                .into_iter()
                .chain(whose)
                .chain(rest)
                .collect(),
        );
    };
    let summary = |name| [Cell::text(name), Cell::Empty, Cell::Empty, Cell::Empty];
    for region in &measurement.regions {
        for index in 0..measurement.columns.len() {
            region
                .threads
                .iter()
                .for_each(|thread| add(region, identity(thread), index, thread.figures[index]));
            add(region, summary("sum"), index, region.total[index]);
            for (name, figure) in
                ["min", "max", "mean"].into_iter().zip(region.spread(index).into_iter().flatten())
            {
                add(region, summary(name), index, figure);
            }
        }
    }
    rows.extend(measurement.warnings.iter().map(|warning| {
        let cell = |name| match name {
            "figure" => Cell::text("(warning)"),
            "cause" => Cell::text(warning),
            _ => Cell::Empty,
        };
        HEADER.map(cell).to_vec()
    }));
    rows
}

fn identity(thread: &Thread) -> [Cell; 4] {
    [
        Cell::number(thread.number),
        Cell::number(thread.pid),
        Cell::number(thread.tid),
        thread.cpu.map_or(Cell::Empty, Cell::number),
    ]
}
