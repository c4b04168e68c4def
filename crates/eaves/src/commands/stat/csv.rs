//! The CSV form of `eaves stat`. Each figure has a row, so the columns are the same for every
//! group.

use eaves_count::{Column, Region, Scope, Thread};
use eaves_result::stat::Number;
use eaves_result::{Figure, Problem};

use super::statistic::Statistic;
use crate::render::Cell;

const HEADER: [&str; 12] = [
    "region", "scope", "thread", "pid", "tid", "cpu", "figure", "value", "unit", "origin", "cause",
    "remedy",
];

/// The header, and then a row for each figure.
pub fn rows(columns: &[Column], regions: &[Region]) -> Vec<Vec<Cell>> {
    let mut rows = vec![HEADER.map(Cell::text).to_vec()];
    let mut add = |region: &Region, owner: [Cell; 4], index: usize, figure: Figure| {
        let (column, cause) = (&columns[index], figure.cause());
        if cause.is_some_and(Problem::is_elsewhere) {
            return;
        }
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
                .chain(owner)
                .chain(rest)
                .collect(),
        );
    };
    let summary = |name: &str| [Cell::text(name), Cell::Empty, Cell::Empty, Cell::Empty];
    for region in regions {
        for index in 0..columns.len() {
            region.threads.iter().for_each(|thread| {
                add(region, identity(region, thread), index, thread.figures[index])
            });
            for domain in &region.domains {
                add(
                    region,
                    summary(&format!("socket {}", domain.socket)),
                    index,
                    domain.figures[index],
                );
            }
            add(region, summary("sum"), index, region.total[index]);
            if let Some(spread) = region.spread(index) {
                for statistic in Statistic::ALL {
                    add(region, summary(statistic.name()), index, statistic.of(spread));
                }
            }
        }
    }
    rows
}

/// The row of a note. Its kind stands in place of a figure's name, and its text in place of a cause.
pub fn note(kind: &str, text: &str) -> Vec<Cell> {
    let cell = |name| match name {
        "figure" => Cell::text(kind),
        "cause" => Cell::text(text),
        _ => Cell::Empty,
    };
    HEADER.map(cell).to_vec()
}

/// The value with the same digits as in JSON.
fn number(figure: Figure) -> Option<serde_json::Number> {
    let value = figure.value()?;
    Number(value).as_integer().map(Into::into).or_else(|| serde_json::Number::from_f64(value))
}

fn identity(region: &Region, thread: &Thread) -> [Cell; 4] {
    let id = |id: u32| if region.scope == Scope::Cpus { Cell::Empty } else { Cell::number(id) };
    [
        Cell::number(thread.number),
        id(thread.pid),
        id(thread.tid),
        thread.cpu.map_or(Cell::Empty, Cell::number),
    ]
}
