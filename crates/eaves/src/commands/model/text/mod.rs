//! The text form of `eaves model`.

mod data;
mod heading;
mod measured;
mod summary;
mod times;

use eaves_model::format::amount;
use eaves_model::report::Prediction;
use eaves_text::counted;

use super::view::View;
use super::{charts, words};
use crate::render::{NumberStyle, TextStyle, Tone, printable};

pub fn report(view: &View, text_style: &TextStyle) -> String {
    let report = &view.report;
    let (machine, mut text) = (&report.machine, String::new());
    if !report.loops.is_empty() {
        let origin = if machine.origin.is_empty() {
            String::new()
        } else {
            format!(" ({})", machine.origin)
        };
        let about = format!(
            "{} at {}{origin}",
            machine.name,
            NumberStyle::with_unit("Hz", machine.clock_hertz)
        );
        text += &text_style.paragraph(Tone::Heading, "Machine: ", &about);
        text.extend(
            machine.notes.iter().map(|note| text_style.paragraph(Tone::Faint, "  note: ", note)),
        );
    }
    for predicted in &report.loops {
        text += &introduction(predicted, text_style);
        match &report.sweep {
            Some(sweep) => {
                text += &times::in_core(predicted, view.shows_assembly, text_style);
                text += &measured::sweep(sweep, predicted, text_style);
            }
            None => {
                text += &(data::conditions(predicted, text_style)
                    + &data::traffic(predicted, text_style));
                text += &times::all(predicted, view, text_style);
                text.extend(
                    predicted
                        .validation
                        .iter()
                        .map(|validation| measured::validation(validation, text_style)),
                );
            }
        }
        text.extend(
            predicted.notes.iter().map(|note| text_style.paragraph(Tone::Faint, "  note: ", note)),
        );
    }
    text.extend(charts::of(view).iter().map(|chart| format!("\n{}", chart.text(text_style))));
    text.extend(report.measured.iter().map(|it| summary::measured_nest(it, text_style)));
    text += &summary::totals(report, text_style);
    let has_remarks = !report.skipped.is_empty() || !report.warnings.is_empty();
    if has_remarks && !text.is_empty() {
        text.push('\n');
    }
    text.extend(
        report
            .skipped
            .iter()
            .map(|it| text_style.paragraph(Tone::Warning, "skipped: ", &words::skipped(it))),
    );
    text.extend(
        report.warnings.iter().map(|it| text_style.paragraph(Tone::Warning, "warning: ", it)),
    );
    text
}

fn introduction(predicted: &Prediction, text_style: &TextStyle) -> String {
    let sizes: Vec<String> =
        predicted.sizes.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let with =
        if sizes.is_empty() { String::new() } else { format!(", with {}", sizes.join(", ")) };
    let work = &predicted.work;
    let outer = match work.outer_flops > 0.01 * work.all_flops() {
        true => format!("; the outer loops add {} FLOPs", amount(work.outer_flops)),
        false => String::new(),
    };
    let about = format!(
        "{} iterations over {}{with}. Each has {} in {} precision, {} and {}{outer}. Cache lines and cycles are per unit of {}, which is one cache line of work.",
        NumberStyle::whole("").format(predicted.iterations.round()),
        predicted.variables.join(", "),
        counted(predicted.flops_per_iteration as usize, "FLOP"),
        work.precision,
        counted(work.loads as usize, "load"),
        counted(work.stores as usize, "store"),
        counted(predicted.unit_iterations as usize, "iteration"),
    );
    let title = text_style.paint(Tone::Heading, &format!("━━ {}", printable(&predicted.title())));
    format!("\n{title}\n{}", text_style.paragraph(Tone::Plain, "", &about))
}
