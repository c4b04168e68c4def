//! Rewrites LIKWID's metrics as the metrics of eaves groups, so that eaves can plot them live.

use anyhow::Context;
use eaves_count::Group;
use eaves_formula::{Operator, Value};

use crate::counting::{TranslatedSet, TranslatedSets};
use crate::layout::printable;
use crate::sets::{Constants, Input, Metric, Source};

/// A formula in the syntax of eaves's groups. It has no text if an input is unavailable.
struct FormulaText {
    text: Option<String>,
}

impl FormulaText {
    fn of(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()) }
    }

    fn constant(value: Option<f64>) -> Self {
        value.map_or(Self { text: None }, Self::number)
    }
}

impl Value for FormulaText {
    fn number(number: f64) -> Self {
        Self::of(format!("{number:e}"))
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        let text = self.text.zip(right.text).map(|(left, right)| match operator {
            Operator::Add => format!("({left} + {right})"),
            Operator::Subtract => format!("({left} - {right})"),
            Operator::Multiply => format!("({left} * {right})"),
            Operator::Divide => format!("({left} / {right})"),
            Operator::Min => format!("min({left}, {right})"),
            Operator::Max => format!("max({left}, {right})"),
        });
        Self { text }
    }
}

/// Returns a group for each set, with its events and metrics.
pub fn with_metrics(sets: &TranslatedSets) -> anyhow::Result<Vec<Group>> {
    (1..).zip(&sets.all).map(|(number, set)| group(set, number, &sets.constants)).collect()
}

fn group(set: &TranslatedSet, number: usize, constants: &Constants) -> anyhow::Result<Group> {
    let mut definition = set.translation.group_definition();
    for (index, source) in set.translation.sources.iter().enumerate() {
        if let Source::Event(event) = source {
            definition += &format!("{} = {event:?}\n", event_name(number, index));
        }
    }
    for metric in &set.events.metrics {
        let name = printable(&metric.name).replace(',', ";");
        let formula = formula(set, number, metric, constants)
            .with_context(|| format!("{name} cannot be counted here; `likwid-perfctr` says why"))?;
        definition += &format!("[metrics.{}]\nformula = {formula:?}\n", serde_json::json!(name));
    }
    Ok(Group::parse(&format!("plot{number}"), None, definition.as_bytes())?)
}

fn formula(
    set: &TranslatedSet,
    number: usize,
    metric: &Metric,
    constants: &Constants,
) -> Option<String> {
    let formula = metric.formula.evaluate(|input| match *input {
        Input::Counter(index) => match &set.translation.sources[index] {
            Source::Event(_) => FormulaText::of(event_name(number, index)),
            Source::Quantities(formula) => formula.evaluate(FormulaText::of),
            other => FormulaText::constant(other.count(|_| None)),
        },
        Input::Time => FormulaText::of("seconds"),
        Input::InverseClock => FormulaText::constant(constants.clock.map(f64::recip)),
        Input::Sockets => FormulaText::constant(constants.sockets),
        Input::NumaDomains => FormulaText::constant(constants.numa_domains),
        Input::Undefined => FormulaText::constant(None),
    });
    formula.text
}

/// An identifier for an event, whose own name may have characters that a formula cannot.
fn event_name(set: usize, counter: usize) -> String {
    format!("event_{set}_{counter}")
}
