//! Renders a card for each loop and region, with its verdicts, ceilings, figures and source.

use eaves_report::{Document, Place, Row, Scope};
use maud::{Markup, html};

use super::entry::{Entry, error, origin};
use crate::commands::report::format::{self, amount, figure};

/// The percentage of the time from which a loop's card starts open.
const MIN_OPEN_SHARE: f64 = 5.0;

pub fn section(document: &Document, loops: &[Entry<'_>], regions: &[Entry<'_>]) -> Markup {
    let is_open = |row: &Row| {
        row.value("time_share").is_some_and(|it| it >= MIN_OPEN_SHARE)
            && row.scope != Scope::Waiting
    };
    html! {
        @for entry in loops { (card(document, entry, is_open(entry.row))) }
        @for (index, entry) in regions.iter().enumerate() { (card(document, entry, loops.is_empty() && index < 4)) }
    }
}

fn card(document: &Document, Entry { id, label, row }: &Entry<'_>, is_open: bool) -> Markup {
    let time = if row.total.values.contains_key("time_share") {
        "time_share"
    } else {
        document.region_time()
    };
    html! {
        details.card id=(id) data-entry=(id) open[is_open] {
            summary {
                span.label { (label) } span.name { (format::title(row)) }
                small.where { (row.location().unwrap_or_default()) } span.share { (figure(document, row, time)) }
            }
            @for verdict in &row.verdicts { p.verdict data-kind=(verdict.kind.name()) { strong { (verdict.title) } " " (verdict.text) } }
            div.columns {
                div {
                    @if let Some(place) = &row.place { (source(place)) }
                    @if let Some(command) = format::model_command(row) { p.hint { "To predict it: " code { (command) } } }
                    @if !row.ceilings.is_empty() {
                        table.ceilings { caption { "Share of each ceiling reached" }
                            @for ceiling in &row.ceilings { tr {
                                th scope="row" { (ceiling.name) }
                                td.number.bar data-level=(ceiling.kind.name()) style={ "--share:" (ceiling.reached.clamp(0.0, 100.0).round()) "%" } { (amount(ceiling.reached, "%")) }
                            } }
                        }
                    }
                    @for note in &row.notes { p.hint { "n/a: " (note) } }
                }
                table.figures {
                    @for name in row.total.values.keys() { tr {
                        th scope="row" title=[document.figures.get(name).and_then(|it| it.meaning.as_ref())] { (name) }
                        td.number { (figure(document, row, name)) (error(row, name)) } td { (origin(row, name)) }
                    } }
                }
            }
        }
    }
}

/// Expands tabs, which the page would otherwise show escaped, like every control character.
fn without_tabs(line: &str) -> String {
    const TAB_WIDTH: usize = 4;
    let mut parts = line.split('\t');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, part| {
        let blanks = TAB_WIDTH - before.chars().count() % TAB_WIDTH;
        before + &" ".repeat(blanks) + part
    })
}

fn source(place: &Place) -> Markup {
    html! {
        p.hint {
            @if let Some(file) = &place.file { code { (file) } br; }
            @for call in place.inlined_from.iter().rev() { "inlined into " code { (call) } br; }
            code { (place.module) } " at " code { (format!("{:#x}", place.address)) }
            @if place.file.is_none() { br; (format::NO_LINES) }
        }
        @if !place.source.is_empty() {
            div.scroll tabindex="0" role="group" aria-label="Source" { table.source {
                @for line in &place.source {
                    tr.own[Some(line.line) == place.line] {
                        td.number.bar style=[line.time_share.map(|it| format!("--share:{it:.0}%"))] { (line.time_share.map(|it| amount(it, "%")).unwrap_or_default()) }
                        td.number.line { (line.line) } td { code { (without_tabs(&line.text)) } }
                    }
                }
            } }
        }
    }
}
