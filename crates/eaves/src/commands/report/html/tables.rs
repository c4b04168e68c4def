//! Renders the sortable tables of loops, lines, regions, functions and arrays.

use eaves_report::{Document, Row, Scope};
use eaves_result::Origin;
use maud::{Markup, html};

use super::entry::{Entry, error};
use crate::commands::report::format::{self, figure, scaled};

/// A column that shows one figure.
#[derive(Clone, Copy)]
struct Column {
    figure: &'static str,
    title: &'static str,
    /// The divisor of its values if the title names the unit. Otherwise each cell has its own unit.
    scale: Option<f64>,
}

impl Column {
    const fn new(figure: &'static str, title: &'static str) -> Self {
        Self { figure, title, scale: None }
    }

    const fn scaled(figure: &'static str, title: &'static str, scale: f64) -> Self {
        Self { figure, title, scale: Some(scale) }
    }
}

const TIME_SHARE: Column = Column::new("time_share", "Time");
const RATE: Column = Column::scaled("flop_rate", "GFLOP/s", 1e9);
const BANDWIDTH: Column = Column::scaled("mem_bandwidth", "Memory GB/s", 1e9);
const INTENSITY: Column = Column::scaled("mem_intensity", "Memory FLOP/B", 1.0);
const SPEEDUP: Column = Column::new("speedup_left", "Speed-up left");

pub fn loops(document: &Document, loops: &[Entry<'_>]) -> Markup {
    html! {
        p.hint { "A loop is a nest as the source has it, with the inner loops and calls that are too short to time. The other rows are time in the kernel and waiting. Select a heading to sort by it, or a name to see the source." }
        (table(document, loops, &[TIME_SHARE, RATE, BANDWIDTH, INTENSITY]))
    }
}

/// `own` are the lines that have cards.
pub fn lines(document: &Document, own: &[Entry<'_>]) -> Markup {
    let columns = [
        TIME_SHARE,
        Column::new("seconds", "Elapsed"),
        Column::new("flops", "Work"),
        RATE,
        Column::new("mem_bytes", "Memory"),
        BANDWIDTH,
    ];
    html! {
        p.hint { "A line's figures include all that it calls, also in other threads of OpenMP or BLAS, and its time in the kernel and waiting." }
        @if !own.is_empty() { (table(document, own, &[TIME_SHARE, RATE, BANDWIDTH, INTENSITY])) }
        details { summary { "All calling lines" } (plain_table(document, "Line", &document.callers, &columns)) }
    }
}

pub fn regions(document: &Document, regions: &[Entry<'_>]) -> Markup {
    let mut columns = vec![
        Column::new("calls", "Calls"),
        Column::new(document.region_time(), "Time"),
        RATE,
        BANDWIDTH,
        INTENSITY,
    ];
    if document.figures.contains_key("measured_mem_bytes") {
        columns.extend([
            Column::new("mem_bytes", "Memory, simulated"),
            Column::new("measured_mem_bytes", "Memory, measured"),
        ]);
    }
    table(document, regions, &columns)
}

pub fn functions(document: &Document) -> Markup {
    let columns = [
        TIME_SHARE,
        Column::new("flops", "Work"),
        RATE,
        Column::new("l1_bytes", "L1"),
        Column::new("l2_bytes", "L2"),
        Column::new("l3_bytes", "L3"),
        Column::new("mem_bytes", "Memory"),
    ];
    html! {
        p.hint { "A function's figures leave out what it calls, and its share is of the time in user space." }
        (plain_table(document, "Function", &document.functions, &columns))
    }
}

pub fn data(document: &Document) -> Markup {
    let columns = [
        Column::new("bytes", "Size"),
        Column::new("l1_bytes", "L1"),
        Column::new("l2_bytes", "L2"),
        Column::new("l3_bytes", "L3"),
        Column::new("mem_bytes", "Memory"),
    ];
    html! {
        p.hint { "An array is a global variable, or all large blocks that one place allocates. The last four columns are its traffic with each level." }
        (plain_table(document, "Array", &document.data, &columns))
    }
}

fn plain_table(document: &Document, title: &str, rows: &[Row], columns: &[Column]) -> Markup {
    html! {
        div.scroll { table.sortable {
            thead { tr { (heading(title, false)) @for column in columns { (figure_heading(rows.iter(), column)) } } }
            tbody { @for row in rows {
                tr { th scope="row" data-key=(row.name) { span.name title=[signature(row)] { (format::name(row)) } (location(row)) } @for column in columns { (cell(document, row, column)) } }
            } }
        } }
    }
}

fn signature(row: &Row) -> Option<&String> {
    row.place.as_ref()?.function.as_ref()
}

fn table(document: &Document, entries: &[Entry<'_>], columns: &[Column]) -> Markup {
    let rows = || entries.iter().map(|entry| entry.row);
    let has_gains = rows().any(|row| !row.ecm.is_empty());
    html! {
        div.scroll { table.sortable {
            thead { tr {
                (heading("#", true)) (heading("Where", false))
                @for column in columns { (figure_heading(rows(), column)) }
                (heading("Width", false)) (heading("Nearest ceiling", false)) @if has_gains { (heading("Gain", true)) } @else { (figure_heading(rows(), &SPEEDUP)) } (heading("Verdict", false))
            } }
            tbody { @for (index, Entry { id, label, row }) in entries.iter().enumerate() {
                tr data-entry=(id) {
                    td.number data-key=(index) { (label) }
                    th scope="row" data-key=(row.name) { a.name href={ "#" (id) } title=[signature(row)] { (format::title(row)) } (location(row)) }
                    @for column in columns { (cell(document, row, column)) }
                    td.tight { (format::width(row)) }
                    td data-key=[row.ceilings.first().map(|it| it.reached)] { (format::nearest_ceiling(row)) }
                    @if has_gains { td.number data-key=[format::best_gain(row)] { (format::best_gain(row).map(format::gain).unwrap_or_default()) } }
                    @else { (cell(document, row, &SPEEDUP)) }
                    td { @for verdict in &row.verdicts { span.tag { (verdict.title) } " " } }
                }
            } }
        } }
    }
}

fn location(row: &Row) -> Markup {
    html! {
        @if let Some(location) = format::location(row) { small.where { (location) } }
        @if let Some(quote) = format::quote(row).filter(|_| matches!(row.scope.known(), Some(Scope::Line | Scope::Data(_)))) { small.quote { code { (quote) } } }
    }
}

fn heading(title: &str, is_number: bool) -> Markup {
    html! { th.number[is_number] scope="col" { button type="button" { (title) } } }
}

/// Renders a column's heading, with the origins of its figures.
fn figure_heading<'a>(
    rows: impl Iterator<Item = &'a Row>,
    &Column { figure: name, title, .. }: &Column,
) -> Markup {
    let origins: indexmap::IndexSet<&str> = rows
        .filter_map(|row| row.origin.get(name))
        .filter(|&origin| *origin != Origin::Unavailable)
        .map(|origin| origin.name())
        .collect();
    html! { th.number scope="col" { button type="button" { (title) } small.origin { (origins.into_iter().collect::<Vec<_>>().join(", ")) } } }
}

fn cell(document: &Document, row: &Row, &Column { figure: name, scale, .. }: &Column) -> Markup {
    let bar = row
        .value(name)
        .filter(|_| name == TIME_SHARE.figure)
        .map(|share| format!("--share:{share:.1}%"));
    html! {
        td.number.bar[bar.is_some()] data-key=[row.value(name)] style=[bar] {
            (scale.map_or_else(|| figure(document, row, name), |scale| scaled(row, name, scale)))
            (error(row, name))
        }
    }
}
