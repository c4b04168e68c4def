//! Renders what follows the predicted nests: those from a report, and the functions' totals.

use eaves_model::report::{FunctionTotal, MeasuredNest, ModelReport};
use eaves_text::counted;

use crate::commands::report::time_parts;
use crate::render::{NA, NumberStyle, TextStyle, Tone, printable};

fn time(seconds: Option<f64>) -> String {
    seconds.map_or(NA.into(), |it| NumberStyle::with_unit("s", it))
}

pub fn measured_nest(nest: &MeasuredNest, text_style: &TextStyle) -> String {
    let title = printable(&format!(
        "━━ {}:{}, in {}, from the report",
        nest.file, nest.line, nest.function
    ));
    let parts = time_parts(&nest.ecm).into_iter().map(|(name, it)| format!("{it:.0}% {name}"));
    let detail = match &nest.unavailable {
        Some(why) => format!("That is because {why}."),
        None => format!("Its time: {}.", Vec::from_iter(parts).join(", ")),
    };
    let about = format!(
        "It took {} in the whole run. The prediction from its machine code is {}. {detail}",
        time(nest.seconds),
        time(nest.predicted_seconds)
    );
    let verdicts =
        nest.verdicts.iter().map(|it| text_style.paragraph(Tone::Good, "  verdict: ", it));
    format!("\n{}\n", text_style.paint(Tone::Heading, &title))
        + &text_style.paragraph(Tone::Plain, "", &about)
        + &String::from_iter(verdicts)
}

/// A function that only runs one nest once needs no total.
pub fn totals(report: &ModelReport, text_style: &TextStyle) -> String {
    let adds_something = |total: &&FunctionTotal| {
        let mut own = report.loops.iter().filter(|it| it.function == total.function);
        total.nests > 1 || own.any(|it| it.repetitions > Some(1.0))
    };
    let line = |total: &FunctionTotal| {
        let text = match &total.unavailable {
            Some(why) => format!("{NA}, because {why}"),
            None => format!("{} a call, in {}", time(total.seconds), counted(total.nests, "nest")),
        };
        text_style.paragraph(
            Tone::Heading,
            &format!("Total of {}: ", printable(&total.function)),
            &text,
        )
    };
    let text = String::from_iter(report.functions.iter().filter(adds_something).map(line));
    if text.is_empty() { text } else { format!("\n{text}") }
}
