//! Renders a row's source and assembly, and a nest's parts.

use eaves_report::{Document, Place, Row, Scope, SourceLine};
use maud::{Markup, html};

use super::entry::error;
use crate::commands::report::format::{self, amount, figure};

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

fn time_cell(share: Option<f64>) -> Markup {
    html! { td.number.bar style=[share.map(|it| format!("--share:{it:.0}%"))] { (share.map(|it| amount(it, "%")).unwrap_or_default()) } }
}

/// A count with an SI prefix and no unit.
fn count(value: Option<f64>) -> String {
    value.map_or(String::new(), |it| amount(it, "B").trim_end_matches(['B', ' ']).into())
}

pub fn of(place: &Place) -> Markup {
    let has = |figure: fn(&SourceLine) -> Option<f64>| {
        place.source.iter().any(|line| figure(line).is_some())
    };
    let (has_times, has_counts) = (has(|it| it.time_share), has(|it| it.flops.or(it.l1_misses)));
    html! {
        p.hint {
            @if let Some(function) = &place.function { code { (function) } br; }
            @if let Some(file) = &place.file { code { (file) } br; }
            @for call in place.inlined_from.iter().rev() { "inlined into " code { (call) } br; }
            @if !place.module.is_empty() { code { (place.module) } " at " code { (format!("{:#x}", place.address)) } }
            @if place.file.is_none() { br; (format::NO_LINES) }
        }
        @if !place.source.is_empty() {
            div.scroll.listing tabindex="0" role="group" aria-label="Source" { table.source {
                @if has_times || has_counts {
                    thead { tr { th.number { "Time" } @if has_counts { th.number { "FLOPs" } th.number { "L1 misses" } } th.number { "Line" } th { "Source" } } }
                }
                @for line in &place.source {
                    tr.own[Some(line.line) == place.line] {
                        @if has_times || has_counts { (time_cell(line.time_share)) }
                        @if has_counts { td.number { (count(line.flops)) } td.number { (count(line.l1_misses)) } }
                        td.number.line { (line.line) } td { code { (without_tabs(&line.text)) } }
                    }
                }
            } }
        }
    }
}

/// Lists the loops of machine code that a nest consists of, and their instructions.
pub fn parts(document: &Document, nest: &Row) -> Markup {
    let parts: Vec<&Row> =
        nest.parts.iter().filter_map(|&index| document.loops.get(index)).collect();
    let name = |part: &Row| {
        format!(
            "{} {}",
            if part.scope == Scope::Loop { "loop".into() } else { format::title(part) },
            part.location().unwrap_or_default()
        )
    };
    let figures = [("cpu_seconds", "CPU time"), ("trip_count", "Trips"), ("flops", "Work")];
    html! {
        @if !parts.is_empty() { details.parts {
            summary { (eaves_text::counted(parts.len(), "part")) " in the machine code" }
            div.scroll { table {
                thead { tr { th { "Part" } @for (_, title) in figures { th.number { (title) } } th { "Width" } } }
                @for part in &parts { tr {
                    th.name scope="row" { (name(part)) }
                    @for (key, _) in figures { td.number { (figure(document, part, key)) (error(part, key)) } }
                    td { (format::width(part)) }
                } }
            } }
            @for (part, place) in parts.iter().filter_map(|it| Some((it, it.place.as_ref().filter(|it| !it.assembly.is_empty())?))) {
                details.assembly {
                    summary { "Assembly of " span.name { (name(part)) } }
                    div.scroll.listing tabindex="0" role="group" aria-label="Assembly" { table.source {
                        @for line in &place.assembly { tr {
                            (time_cell(Some(line.time_share).filter(|&it| it > 0.0)))
                            td.number.line { (format!("{:x}", line.address)) } td { code { (line.text) } }
                        } }
                    } }
                }
            }
        } }
    }
}
