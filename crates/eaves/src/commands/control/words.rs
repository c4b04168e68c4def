//! What the reports of these commands share.

use eaves_control::Gaps;

use crate::output::{Output, Report, print_warnings};
use crate::render::{Look, NA, NumberStyle, Tone};

pub fn gigahertz(hertz: Option<u64>) -> String {
    hertz.map_or(NA.into(), |hertz| {
        format!("{:.3} GHz", hertz as f64 / 1e9).replace("0 GHz", " GHz")
    })
}

pub fn amount(value: Option<f64>, unit: &str) -> String {
    value.map_or(NA.into(), |value| NumberStyle::with_unit(unit, value))
}

pub fn heading(look: &Look, text: &str) -> String {
    look.paint(Tone::Heading, text) + "\n"
}

/// Each cause once, after an empty line.
pub fn gaps_text(gaps: &Gaps, look: &Look) -> String {
    let each = gaps.0.iter().map(|gap| {
        look.paragraph(
            Tone::Warning,
            "n/a: ",
            &format!("{}: {}", gap.figures.join(", "), gap.why.cause),
        ) + &look.paragraph(Tone::Faint, "     fix: ", &gap.why.remedy)
    });
    gaps.0.first().map(|_| "\n".to_owned()).into_iter().chain(each).collect()
}

/// For CSV, which has no place for them.
pub fn gaps_as_warnings(gaps: &Gaps) -> Vec<String> {
    gaps.0
        .iter()
        .map(|gap| {
            format!("no {}: {}; fix: {}", gap.figures.join(", "), gap.why.cause, gap.why.remedy)
        })
        .collect()
}

/// Writes a report, and says what it lacks where the report does not.
pub fn write(output: Output, report: &impl Report, gaps: &Gaps) -> anyhow::Result<()> {
    if output.is_csv() {
        print_warnings(&gaps_as_warnings(gaps));
    }
    output.write(report)
}
