//! The sortable tables.

use eaves_report::{Document, Row};
use maud::{Markup, html};

use super::Entry;
use crate::commands::report::words::{self, figure, scaled};

/// A figure's column. With a scale, the unit is in the heading.
type Column = (&'static str, &'static str, Option<f64>);

const TIME_SHARE: Column = ("time_share", "Time", None);
const RATE: Column = ("flop_rate", "GFLOP/s", Some(1e9));
const BANDWIDTH: Column = ("mem_bandwidth", "Memory GB/s", Some(1e9));
const INTENSITY: Column = ("mem_intensity", "Memory FLOP/B", Some(1.0));
const SPEEDUP: Column = ("speedup_left", "Speed-up left", None);

pub fn loops(document: &Document, loops: &[Entry<'_>]) -> Markup {
    html! {
        p.hint { "A loop's figures leave out its inner loops and the functions that it calls. Select a heading to sort, and a name for the source." }
        (table(document, loops, &[TIME_SHARE, RATE, BANDWIDTH, INTENSITY]))
    }
}

pub fn regions(document: &Document, regions: &[Entry<'_>]) -> Markup {
    let mut columns = vec![
        ("calls", "Calls", None),
        (document.region_time(), "Time", None),
        RATE,
        BANDWIDTH,
        INTENSITY,
    ];
    if document.figures.contains_key("measured_mem_bytes") {
        columns.extend([
            ("mem_bytes", "Memory, simulated", None),
            ("measured_mem_bytes", "Memory, measured", None),
        ]);
    }
    table(document, regions, &columns)
}

pub fn functions(document: &Document) -> Markup {
    let columns = [
        TIME_SHARE,
        ("flops", "Work", None),
        RATE,
        ("l1_bytes", "L1", None),
        ("l2_bytes", "L2", None),
        ("l3_bytes", "L3", None),
        ("mem_bytes", "Memory", None),
    ];
    let rows = || document.functions.iter();
    html! {
        div.scroll { table.sortable {
            thead { tr { (heading("Function", false)) @for column in &columns { (figure_heading(rows(), column)) } } }
            tbody { @for row in rows() {
                tr { th scope="row" data-key=(row.name) { span.name { (row.name) } (location(row)) } @for column in &columns { (cell(document, row, column)) } }
            } }
        } }
    }
}

fn table(document: &Document, entries: &[Entry<'_>], columns: &[Column]) -> Markup {
    let rows = || entries.iter().map(|entry| entry.row);
    html! {
        div.scroll { table.sortable {
            thead { tr {
                (heading("#", true)) (heading("Where", false))
                @for column in columns { (figure_heading(rows(), column)) }
                (heading("Width", false)) (heading("Nearest ceiling", false)) (figure_heading(rows(), &SPEEDUP)) (heading("Verdict", false))
            } }
            tbody { @for (index, Entry { id, label, row }) in entries.iter().enumerate() {
                tr data-entry=(id) {
                    td.number data-key=(index) { (label) }
                    th scope="row" data-key=(row.name) { a.name href={ "#" (id) } { (words::title(row)) } (location(row)) }
                    @for column in columns { (cell(document, row, column)) }
                    td.tight { (words::width(row)) }
                    td data-key=[row.ceilings.first().map(|it| it.reached)] { (words::nearest_ceiling(row)) }
                    (cell(document, row, &SPEEDUP))
                    td { @for verdict in &row.verdicts { span.tag { (verdict.title) } " " } }
                }
            } }
        } }
    }
}

fn location(row: &Row) -> Markup {
    html! { @if let Some(location) = row.location().filter(|it| *it != row.name) { small.where { (location) } } }
}

fn heading(title: &str, is_number: bool) -> Markup {
    html! { th.number[is_number] scope="col" { button type="button" { (title) } } }
}

/// With the origins that its figures have.
fn figure_heading<'a>(rows: impl Iterator<Item = &'a Row>, &(name, title, _): &Column) -> Markup {
    let origins: indexmap::IndexSet<&str> = rows
        .filter_map(|row| Some(&row.origin.get(name)?[..]))
        .filter(|&it| it != "unavailable")
        .collect();
    html! { th.number scope="col" { button type="button" { (title) } small.origin { (origins.into_iter().collect::<Vec<_>>().join(", ")) } } }
}

fn cell(document: &Document, row: &Row, &(name, _, scale): &Column) -> Markup {
    let bar = row
        .value(name)
        .filter(|_| name == TIME_SHARE.0)
        .map(|share| format!("--share:{share:.1}%"));
    html! {
        td.number.bar[bar.is_some()] data-key=[row.value(name)] style=[bar] {
            (scale.map_or_else(|| figure(document, row, name), |scale| scaled(row, name, scale)))
        }
    }
}
