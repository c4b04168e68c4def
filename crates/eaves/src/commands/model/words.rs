//! Formats the numbers and phrases that the text, the pictures and the warnings share.

use eaves_ecm::{Ecm, TrafficOrigin};
use eaves_model::format::amount;
use eaves_model::report::SkippedLoop;

use crate::render::NumberStyle;

/// A fraction as a percentage, with decimals only below 1%.
pub fn percent(share: f64) -> String {
    format!(
        "{}%",
        if share < 0.01 {
            amount(100.0 * share)
        } else {
            NumberStyle::whole("").format((100.0 * share).round())
        }
    )
}

pub fn skipped(it: &SkippedLoop) -> String {
    let own =
        if it.line == it.loop_line { String::new() } else { format!(" at line {}", it.loop_line) };
    format!("{}:{}: the loop{own} is not modelled: {}", it.file, it.line, it.problem.on_one_line())
}

pub fn origin(origin: TrafficOrigin) -> &'static str {
    match origin {
        TrafficOrigin::Analytic => "layer conditions",
        TrafficOrigin::AnalyticWithEdges => "layer conditions, with edges",
        TrafficOrigin::AnalyticWithConflicts => "layer conditions, with conflicts",
        TrafficOrigin::Simulated => "simulated",
    }
}

/// The ECM notation, such as `{43 ‖ 42 | 34.2 | 34 | 78.5}`. Terms that overlap are set off by `‖`.
pub fn notation(ecm: &Ecm) -> String {
    let part = |(index, &cycles): (usize, &f64)| {
        let is_beside = index == 0 || ecm.overlapping[index] || ecm.overlapping[index - 1];
        format!(" {} {}", if is_beside { '‖' } else { '|' }, amount(cycles))
    };
    let parts: String =
        [&ecm.non_overlap].into_iter().chain(&ecm.transfers).enumerate().map(part).collect();
    format!("{{{}{parts}}}", amount(ecm.overlap))
}
