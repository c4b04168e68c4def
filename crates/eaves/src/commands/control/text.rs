//! Formatting that the reports of the control commands share.

use std::io::IsTerminal;

use eaves_control::{MissingFigures, Unavailable};

use crate::output::{Output, Report, print_error, print_warnings};
use crate::render::{NA, NumberStyle, TextStyle, Tone};

pub fn gigahertz(hertz: Option<u64>) -> String {
    hertz.map_or(NA.into(), eaves_run::control::freq::gigahertz)
}

/// A value with a prefixed unit, or `n/a`.
pub fn amount(value: Option<f64>, unit: &str) -> String {
    value.map_or(NA.into(), |value| NumberStyle::with_unit(unit, value))
}

pub fn heading(text_style: &TextStyle, text: &str) -> String {
    text_style.paint(Tone::Heading, text) + "\n"
}

/// Lists the missing figures with their causes and remedies, after an empty line.
pub fn unavailable_text(unavailable: &Unavailable, text_style: &TextStyle) -> String {
    let entries = unavailable.iter().map(|MissingFigures { figures, problem }| {
        let cause = format!("{}: {}", figures.join(", "), problem.cause);
        text_style.paragraph(Tone::Warning, "n/a: ", &cause)
            + &text_style.remedy(5, &problem.remedy)
    });
    if unavailable.is_empty() {
        String::new()
    } else {
        format!("\n{}", entries.collect::<String>())
    }
}

/// The same as warnings, for CSV, which has no column for them.
pub fn unavailable_warnings(unavailable: &Unavailable) -> Vec<String> {
    let warning = |missing: &MissingFigures| {
        format!("no {}: {}", missing.figures.join(", "), missing.problem.on_one_line())
    };
    unavailable.iter().map(warning).collect()
}

/// Tells a user at a terminal which run of a series starts.
pub fn announce_run(label: &str) {
    if std::io::stderr().is_terminal() {
        print_error(&format!("eaves: {label}\n"));
    }
}

/// Writes a report. For CSV, the missing figures are explained in warnings.
pub fn write(
    output: Output,
    report: &impl Report,
    unavailable: &Unavailable,
) -> anyhow::Result<()> {
    if output.is_csv() {
        print_warnings(&unavailable_warnings(unavailable));
    }
    output.write(report)
}
