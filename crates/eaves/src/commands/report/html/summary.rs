//! Renders the answer that the page opens with: where the time goes, and what to do first.

use eaves_report::{Document, Row, Scope};
use maud::{Markup, html};

use super::entry::Entry;
use crate::commands::report::format::{self, amount, figure};
use crate::commands::report::overview;

const MAX_ROWS: usize = 6;

/// `entries` are all that have cards, and `rows` those that divide the time.
pub fn section(document: &Document, rows: &[Entry<'_>], entries: &[&Entry<'_>]) -> Markup {
    let link = |row: &Row| {
        let id = entries
            .iter()
            .find(|entry| std::ptr::eq(entry.row, row))
            .map(|entry| format!("#{}", entry.id));
        let name = format::quote(row)
            .filter(|_| row.scope == Scope::Line)
            .map_or_else(|| format::title(row), String::from);
        html! { a.name href=[id] { (name) } " " small.where { (format::location(row).unwrap_or_default()) } }
    };
    let (budget, steps) = (overview::budget(document), overview::first_steps(document));
    html! {
        @if !budget.is_empty() {
            div.budget aria-hidden="true" {
                @for (index, (name, percent)) in budget.iter().enumerate() { span data-colour=(index) title=(name) style={ "flex:" (format!("{percent:.1}")) } {} }
            }
            ul.legend { @for (index, (name, percent)) in budget.iter().enumerate() { li data-colour=(index) { (amount(*percent, "%")) " " (name) } } }
        }
        @if let Some(command) = format::tune_command(document) { p.hint { "To try the settings that may cure a verdict: " code { (command) } } }
        div.answer {
            table.top { caption { "Most time" }
                @for entry in rows.iter().take(MAX_ROWS) { tr data-entry=(entry.id) {
                    td.number.bar style=[entry.row.value("time_share").map(|it| format!("--share:{it:.1}%"))] { (figure(document, entry.row, "time_share")) }
                    td { (link(entry.row)) }
                } }
            }
            div {
                p.hint { "Do first" }
                @if steps.is_empty() { p { "No verdict promises much. The calls below show which work there is to avoid." } }
                ol.steps { @for (row, verdict) in steps { li { strong { (verdict.title) } ": " (link(row)) br; (format::advice(verdict)) } } }
            }
        }
    }
}
