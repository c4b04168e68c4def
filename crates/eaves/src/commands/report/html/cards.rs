//! Renders a card for each loop, activity, line and region, with its verdicts, ceilings, figures and source.

use eaves_report::{Document, Row, Scope};
use maud::{Markup, html};

use super::entry::{Entry, error, origin};
use super::source;
use crate::commands::report::format::{self, amount, figure};

/// The percentage of the time from which a loop's card starts open.
const MIN_OPEN_SHARE: f64 = 5.0;

pub fn section(
    document: &Document,
    loops: &[Entry<'_>],
    lines: &[Entry<'_>],
    regions: &[Entry<'_>],
) -> Markup {
    let is_open = |row: &Row| {
        row.value("time_share").is_some_and(|it| it >= MIN_OPEN_SHARE)
            && !matches!(row.scope.known(), Some(Scope::Waiting | Scope::Activity(_)))
    };
    html! {
        @for entry in loops { (card(document, entry, is_open(entry.row))) }
        @for entry in lines { (card(document, entry, false)) }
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
                small.where { (format::location(row).unwrap_or_default()) } span.share { (figure(document, row, time)) }
            }
            @for verdict in &row.verdicts { p.verdict data-kind=(verdict.kind.name()) { strong { (verdict.title) } " " (format::advice(verdict)) } }
            div.columns {
                div {
                    @if let Some(place) = &row.place { (source::of(place)) }
                    (source::parts(document, row))
                    @if let Some(ranks) = ranks(row) { p.hint { (ranks) } }
                    @if let Some(command) = format::model_command(row) { p.hint { "To predict it: " code { (command) } } }
                    @if !row.ecm.is_empty() {
                        table.ceilings { caption { "Parts of its time, by the model" }
                            @for (name, percent) in format::time_parts(&row.ecm) { tr { th scope="row" { (name) } (bar(percent, "")) } }
                        }
                    }
                    @if !row.ceilings.is_empty() {
                        table.ceilings { caption { "Share of each ceiling reached" }
                            @for ceiling in &row.ceilings { tr {
                                th scope="row" { (ceiling.name) }
                                (bar(ceiling.reached, ceiling.kind.name()))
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

fn bar(percent: f64, level: &str) -> Markup {
    html! { td.number.bar data-level=(level) style={ "--share:" (percent.clamp(0.0, 100.0).round()) "%" } { (amount(percent, "%")) } }
}

/// Names the ranks with most and with least time in an MPI call.
fn ranks(row: &Row) -> Option<String> {
    const SHOWN: usize = 4;
    let mut ranks = Vec::from_iter(&row.rank_seconds);
    ranks.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    ranks.drain(
        SHOWN.min(ranks.len())..ranks.len().saturating_sub(SHOWN).max(SHOWN.min(ranks.len())),
    );
    let listed: Vec<_> =
        ranks.iter().map(|&(rank, &it)| format!("rank {rank}: {}", amount(it, "s"))).collect();
    (!listed.is_empty()).then(|| format!("From the longest to the shortest: {}", listed.join(", ")))
}
