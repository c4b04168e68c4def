//! The report as one web page that needs no network, and no script to be read. The templates escape
//! every text that they are given.

mod cards;
mod placement;
mod roofline;
mod spread;
mod tables;

use eaves_report::{Document, Row};
use maud::{Markup, html};

use super::words::{self, amount, figure};
use crate::render::web_page;

/// A loop or a region, with the names that tie its point, its row and its card together.
struct Entry<'a> {
    id: String,
    label: String,
    row: &'a Row,
}

fn entries<'a>(rows: &'a [Row], stem: &str, prefix: &str, first: usize) -> Vec<Entry<'a>> {
    let entry = |(number, row)| Entry {
        id: format!("{stem}-{number}"),
        label: format!("{prefix}{number}"),
        row,
    };
    (first..).zip(rows).map(entry).collect()
}

pub fn page(document: &Document) -> String {
    let (loops, regions) =
        (entries(&document.loops, "loop", "", 1), entries(&document.regions, "region", "R", 0));
    let command = words::command(document);
    let sections = [
        ("roofline", "Roofline", Some(roofline::section(document, &loops, &regions))),
        ("loops", "Hot loops", (!loops.is_empty()).then(|| tables::loops(document, &loops))),
        ("regions", "Regions", Some(tables::regions(document, &regions))),
        ("details", "Details", Some(cards::section(document, &loops, &regions))),
        (
            "functions",
            "Functions",
            (!document.functions.is_empty()).then(|| tables::functions(document)),
        ),
        (
            "placement",
            "Placement",
            (!document.placement.is_empty()).then(|| placement::section(document)),
        ),
        ("origins", "Origins", Some(origins(document))),
    ];
    let sections =
        || sections.iter().filter_map(|(id, title, body)| Some((id, title, body.as_ref()?)));
    let body = html! {
        header {
            nav aria-label="Sections" {
                strong { "eaves report" }
                @for (id, title, _) in sections() { a href={ "#" (id) } { (title) } }
                button #theme type="button" hidden { "Light / dark" }
            }
            h1 { code { (command) } }
            (key_figures(document))
            @if !document.warnings.is_empty() {
                ul.warnings aria-label="Warnings" {
                    @for warning in &document.warnings { li { strong { "Warning: " } (warning) } }
                }
            }
        }
        main {
            @for (id, title, body) in sections() { section id=(id) { h2 { (title) } (body) } }
        }
    };
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    web_page(&format!("{command} · eaves report"), &[style], Some(script), body)
}

fn key_figures(document: &Document) -> Markup {
    let names = [
        ("seconds", "elapsed"),
        ("flops", "work"),
        ("flop_rate", "mean rate"),
        ("mem_bytes", "memory traffic"),
    ];
    html! {
        dl.key {
            @if let Some(exit) = document.exit { div { dt { "ending" } dd.failed[!exit.is_success()] { (exit) } } }
            @if let Some(whole) = document.regions.first() {
                @for (name, label) in names.iter().filter(|it| whole.total.values.contains_key(it.0)) {
                    div { dt { (label) } dd { (figure(document, whole, name)) " " (origin(whole, name)) } }
                }
            }
            @if let Some(timing) = &document.timing {
                div { dt { "CPU time, user + kernel" } dd { (amount(timing.user_seconds, "s")) " + " (amount(timing.kernel_seconds, "s")) } }
            }
        }
    }
}

fn origin(row: &Row, figure: &str) -> Markup {
    html! { @if let Some(origin) = row.origin.get(figure) { small.origin { (origin) } } }
}

fn origins(document: &Document) -> Markup {
    html! {
        dl.origins { @for (origin, sentence) in words::origins(document) { dt { (origin) } dd { (sentence) } } }
        p.hint { "A figure that is computed from others has the weakest of their origins. A card says why a figure is n/a." }
        details {
            summary { "What each figure means" }
            dl.origins {
                @for (name, note) in &document.figures {
                    @if let Some(meaning) = &note.meaning { dt { code { (name) } } dd { (meaning) } }
                }
            }
        }
    }
}
