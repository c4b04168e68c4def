//! Renders a report as CSV, with one row for each figure, ceiling and verdict.

use eaves_report::{Document, Scope, Verdict};
use eaves_result::OpenEnum;

use crate::render::{Cell, plus_minus};

const HEADER: [&str; 12] = [
    "scope", "rank", "name", "module", "address", "file", "line", "figure", "value", "unit",
    "origin", "text",
];

pub fn rows(document: &Document) -> Vec<Vec<Cell>> {
    let text = |text: Option<&str>| text.map_or(Cell::Empty, Cell::text);
    let number = |value: Option<f64>| value.map_or(Cell::Empty, Cell::number);
    let mut rows = vec![HEADER.map(Cell::text).to_vec()];
    let tables =
        [&document.loops, &document.functions].map(|rows| (1, rows.iter().collect::<Vec<_>>()));
    // The other rows of these two have scopes that loops and functions have too.
    let added = [(&document.nests, Scope::Nest), (&document.callers, Scope::Line)];
    let added =
        added.map(|(rows, scope)| (1, rows.iter().filter(|row| row.scope == scope).collect()));
    for (rank, row) in [(0, Vec::from_iter(&document.regions))]
        .into_iter()
        .chain(tables)
        .chain(added)
        .chain([&document.activities, &document.data].map(|rows| (1, Vec::from_iter(rows))))
        .flat_map(|(first, rows)| (first..).zip(rows))
    {
        let place = row.place.as_ref();
        let start = [
            Cell::text(row.scope.name()),
            Cell::number(rank),
            Cell::text(&row.name),
            text(place.map(|it| &it.module[..])),
            text(place.map(|it| format!("{:#x}", it.address)).as_deref()),
            text(place.and_then(|it| it.file.as_deref())),
            number(place.and_then(|it| it.line).map(f64::from)),
        ];
        let mut add = |figure: &str, value, unit, origin, remark: Option<&str>| {
            rows.push(
                [
                    &start[..],
                    &[Cell::text(figure), number(value), text(unit), text(origin), text(remark)],
                ]
                .concat(),
            );
        };
        for (figure, &value) in &row.total.values {
            let note = document.figures.get(figure);
            let error = row.error(figure).map(plus_minus);
            let cause = row.reason_for(figure).or(value.is_none().then_some("it divides by zero"));
            add(
                figure,
                value,
                note.map(|it| &it.unit[..]),
                row.origin.get(figure).map(OpenEnum::name),
                cause.or(error.as_deref()),
            );
        }
        row.vector_width
            .as_ref()
            .inspect(|&width| add("(vector width)", None, None, None, Some(width.name())));
        row.ceilings
            .iter()
            .for_each(|it| add("(ceiling)", Some(it.reached), Some("%"), None, Some(&it.name)));
        for (part, &seconds) in &row.ecm {
            add(&format!("(ecm {part})"), Some(seconds), Some("s"), Some("simulated"), None);
        }
        for Verdict { kind, text, gain, .. } in &row.verdicts {
            add(
                &format!("(verdict {kind})"),
                *gain,
                gain.and(Some("×")),
                gain.and(Some("simulated")),
                Some(text),
            );
        }
    }
    for warning in &document.warnings {
        let cell = |column| match column {
            "figure" => Cell::text("(warning)"),
            "text" => Cell::text(warning),
            _ => Cell::Empty,
        };
        rows.push(HEADER.map(cell).to_vec());
    }
    rows
}
