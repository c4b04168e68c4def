//! Renders a report as one web page, which can be read offline and without JavaScript. The templates
//! escape every text that they are given.

mod calls;
mod cards;
mod entry;
mod layout;
mod placement;
mod roofline;
mod source;
mod summary;
mod tables;
mod timeline;

use eaves_report::Document;
use maud::{Markup, html};

use self::entry::{entries, error, origin};
use super::format::{self, amount, figure};
use super::overview;
use crate::render::web_page;

const MAX_LINES: usize = 40;

pub fn page(document: &Document) -> String {
    let loops = entries(overview::time_rows(document), "loop", "", 1);
    let lines = entries(overview::own_lines(document).into_iter().take(MAX_LINES), "line", "C", 1);
    let regions = entries(&document.regions, "region", "R", 0);
    let with_cards: Vec<_> = loops.iter().chain(&lines).chain(&regions).collect();
    let (command, tree) = (format::command(document), document.call_tree.as_ref());
    let sections = [
        (
            "summary",
            "Where the time goes",
            (!loops.is_empty()).then(|| summary::section(document, &loops, &with_cards)),
        ),
        ("roofline", "Roofline", Some(roofline::section(document, &loops, &regions))),
        ("loops", "Hot loops", (!loops.is_empty()).then(|| tables::loops(document, &loops))),
        (
            "lines",
            "Your lines",
            (!document.callers.is_empty()).then(|| tables::lines(document, &lines)),
        ),
        ("data", "Arrays", (!document.data.is_empty()).then(|| tables::data(document))),
        ("calls", "Calls", tree.map(calls::section)),
        ("timeline", "Timeline", tree.filter(|it| !it.timeline.is_empty()).map(timeline::section)),
        ("regions", "Regions", Some(tables::regions(document, &regions))),
        ("details", "Details", Some(cards::section(document, &loops, &lines, &regions))),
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
    let styles = [include_str!("page.css"), include_str!("stacks.css")];
    let script = concat!(include_str!("page.js"), include_str!("calls.js"));
    web_page(&format!("{command} · eaves report"), &styles, Some(script), body)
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
            @if let Some(exit) = document.exit { div { dt { "exit" } dd.failed[!exit.is_success()] { (exit) } } }
            @if let Some(whole) = document.regions.first() {
                @for (name, label) in names.iter().filter(|&&(name, _)| whole.total.values.contains_key(name)) {
                    div { dt { (label) } dd { (figure(document, whole, name)) (error(whole, name)) " " (origin(whole, name)) } }
                }
            }
            @if let Some(timing) = &document.timing {
                div { dt { "CPU time, user + kernel" } dd { (amount(timing.user_seconds, "s")) " + " (amount(timing.kernel_seconds, "s")) } }
            }
        }
    }
}

fn origins(document: &Document) -> Markup {
    html! {
        dl.origins { @for note in format::origins(document) { dt { (note.label) } dd { (note.text) } } }
        p.hint { "A figure that is computed from others has the weakest of their origins. The details of a loop or region say why a figure is n/a." }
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
