//! The numbers and sentences that the forms of the report share.

use eaves_model::Processor;
use eaves_model::ecm::{Bottleneck, Ecm};
use eaves_model::incore::InCore;
use eaves_model::scaling::Point;
use eaves_model::team::Team;
use eaves_model::traffic::Origin;

use super::result::{Predicted, Skipped};
use crate::render::NumberStyle;

pub const FALSE_SHARING: &str =
    "the chunks of its schedule are so short that threads write to the same cache lines";

/// Cycles or lines: one decimal, more for small values, and no zeros at the end.
pub fn amount(value: f64) -> String {
    let decimals = match value {
        0.0 | 10.0.. => 1,
        0.1.. => 2,
        0.001.. => 4,
        _ => return format!("{value:.1e}"),
    };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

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

pub fn title(predicted: &Predicted) -> String {
    let function = if predicted.function.is_empty() {
        String::new()
    } else {
        format!(", in {}", predicted.function)
    };
    format!("{}:{}{function}", predicted.file, predicted.line)
}

pub fn skipped(it: &Skipped) -> String {
    let own =
        if it.line == it.loop_line { String::new() } else { format!(" at line {}", it.loop_line) };
    format!("{}:{}: the loop{own} is not modelled: {}; {}", it.file, it.line, it.cause, it.remedy)
}

pub fn origin(origin: Origin) -> &'static str {
    match origin {
        Origin::Analytic => "layer conditions",
        Origin::AnalyticWithEdges => "layer conditions, with edges",
        Origin::AnalyticWithConflicts => "layer conditions, with conflicts",
        Origin::Simulated => "simulated",
    }
}

/// Such as `{43 ‖ 42 | 34.2 | 34 | 78.5}`. What overlaps is set off by `‖`.
pub fn notation(ecm: &Ecm) -> String {
    let part = |(index, &cycles): (usize, &f64)| {
        let is_beside = index == 0 || ecm.overlapping[index] || ecm.overlapping[index - 1];
        format!(" {} {}", if is_beside { '‖' } else { '|' }, amount(cycles))
    };
    let parts: String =
        [&ecm.non_overlap].into_iter().chain(&ecm.transfers).enumerate().map(part).collect();
    format!("{{{}{parts}}}", amount(ecm.overlap))
}

pub fn bottleneck(
    processor: &Processor,
    in_core: &InCore,
    ecm: &Ecm,
    point: &Point,
    team: Team,
) -> String {
    if point.cycles * team.speedup > ecm.cycles * (1.0 + 1e-9) {
        return format!(
            "Memory bandwidth limits these {} cores, so only less traffic makes the loop faster.",
            team.working
        );
    }
    let path = ecm.critical_path();
    let (largest, cycles) = path
        .iter()
        .copied()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or((Bottleneck::Execution, ecm.cycles));
    let what = match largest {
        Bottleneck::Transfer(index) if index + 1 == ecm.transfers.len() => {
            "the traffic with memory".to_owned()
        }
        Bottleneck::Transfer(index) => format!(
            "the traffic between {} and {}",
            processor.level(index),
            processor.level(index + 1)
        ),
        Bottleneck::Loads => "loading from L1".to_owned(),
        Bottleneck::Execution if in_core.dependency.is_some_and(|chain| chain >= ecm.overlap) => {
            "the chain of dependent operations from iteration to iteration".to_owned()
        }
        Bottleneck::Execution => {
            match in_core.ports.iter().find(|port| !port.loads && port.cycles >= ecm.overlap) {
                Some(port) => format!("execution in the core ({})", port.name),
                None => "execution in the core".to_owned(),
            }
        }
    };
    match cycles >= ecm.cycles {
        true => format!("The limit is {what}; all else runs beside it."),
        false => format!(
            "The times of loads and transfers add up, and the largest is {what}, with {}.",
            percent(cycles / ecm.cycles)
        ),
    }
}
