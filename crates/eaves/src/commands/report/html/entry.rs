//! The parts that the sections of the web page share.

use eaves_report::Row;
use maud::{Markup, html};

/// A row, with the names that link its mark in the plot, its table row and its card.
pub struct Entry<'a> {
    /// The id of its card in the page.
    pub id: String,
    /// Its short label, such as `3` or `R1`.
    pub label: String,
    pub row: &'a Row,
}

/// Numbers rows from `first`. Their ids start with `stem`, and their labels with `prefix`.
pub fn entries<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    stem: &str,
    prefix: &str,
    first: usize,
) -> Vec<Entry<'a>> {
    let entry = |(number, row)| Entry {
        id: format!("{stem}-{number}"),
        label: format!("{prefix}{number}"),
        row,
    };
    (first..).zip(rows).map(entry).collect()
}

/// The small label that gives a figure's origin.
pub fn origin(row: &Row, figure: &str) -> Markup {
    html! { @if let Some(origin) = row.origin.get(figure) { small.origin { (origin.name()) } } }
}

/// Renders the error of a figure that is estimated.
pub fn error(row: &Row, name: &str) -> Markup {
    let text = crate::commands::report::format::error(row, name);
    html! { @if !text.is_empty() { small.error { (text) } } }
}
