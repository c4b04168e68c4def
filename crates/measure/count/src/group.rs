//! Groups, and the parser of their TOML files.

use std::path::PathBuf;

use eaves_result::{Figure, Origin, Problem};
use eaves_text::toml::{Format, Spanned};
use eaves_text::{Mistake, ValueError};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::cause;
use crate::quantity::{QUANTITIES, Quantity};
use crate::warning::Warning;

/// A formula whose inputs are quantities.
pub(crate) type Formula = eaves_formula::Formula<&'static Quantity>;

const FORMAT: Format = Format { name: "groups", schema: 1, named_entries: &["metrics", "events"] };

/// The limit on metrics and events together.
const MAX_ENTRIES: usize = 1000;

/// A named set of quantities to count, and of metrics to compute from them.
#[derive(Debug, Clone, Default)]
pub struct Group {
    pub name: String,
    pub summary: String,
    pub description: String,
    /// The group's file, or `None` if it has none.
    pub path: Option<PathBuf>,
    /// The quantities that get a row in text reports.
    pub shown: Vec<&'static Quantity>,
    /// The quantities that justify instrumenting the program. `None` means all.
    pub needed: Option<Vec<&'static Quantity>>,
    pub metrics: Vec<Metric>,
    /// What the user should know about the group's file.
    pub warnings: Vec<String>,
}

/// A figure that a formula computes from quantities.
#[derive(Debug, Clone)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub help: String,
    /// The formula's text, on one line.
    pub text: String,
    pub(crate) formula: Formula,
}

#[derive(Debug, thiserror::Error)]
pub enum GroupError {
    #[error("there is no group {name:?}{suggestion}\n  `eaves list groups` shows them all")]
    Unknown { name: String, suggestion: String },
    #[error("cannot read the group {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Invalid(#[from] Mistake),
    #[error("{}", clash(.metric, .first, .second))]
    Clash { metric: String, first: String, second: String },
    #[error("the event {event:?}: {problem}")]
    Event { event: String, problem: eaves_pmu::EventError },
    #[error(transparent)]
    Table(#[from] eaves_pmu::TableError),
    #[error(transparent)]
    TooMany(#[from] Problem),
}

impl GroupError {
    /// The cause and the remedy, if there is a known remedy.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Clash { metric, first, second } => Some(clash(metric, first, second)),
            Self::Event { event, problem: eaves_pmu::EventError::Absent(problem) } => {
                Some(problem.clone().about(format_args!("the event {event:?}")))
            }
            Self::TooMany(problem) => Some(problem.clone()),
            _ => None,
        }
    }
}

fn clash(metric: &str, first: &str, second: &str) -> Problem {
    let cause =
        format!("the groups {first} and {second} both define {metric:?}, in different ways");
    Problem::new(cause, "rename one")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroupFile {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    #[serde(default)]
    summary: String,
    #[serde(default)]
    description: String,
    show: Option<Vec<Spanned<String>>>,
    needs: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    events: IndexMap<String, Spanned<String>>,
    #[serde(default)]
    metrics: IndexMap<String, MetricEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MetricEntry {
    formula: Spanned<String>,
    #[serde(default)]
    unit: String,
    #[serde(default)]
    help: String,
}

impl Metric {
    /// The formula's inputs, with repeats.
    pub fn quantities(&self) -> impl Iterator<Item = &'static Quantity> {
        self.formula.inputs().copied()
    }

    /// Evaluates the metric with these values of its quantities. Returns `None` if one is missing,
    /// or if the formula would divide by zero.
    pub fn value(&self, quantity: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let figure = |input: &&Quantity| {
            quantity(input.name).map_or(Figure::Unavailable(&cause::UNREAD), |value| {
                Figure::new(value, Origin::Exact)
            })
        };
        self.formula.evaluate(figure).value()
    }
}

impl Group {
    /// Parses the text of a group, which need not come from a file.
    pub fn parse(name: &str, path: Option<PathBuf>, bytes: &[u8]) -> Result<Self, GroupError> {
        let file = path.as_ref().map_or(name.to_owned(), |path| path.display().to_string());
        let text = eaves_text::decode_typed(bytes);
        let invalid =
            |offset, problem: String| GroupError::from(Mistake::new(&file, &text, offset, problem));
        let parsed: GroupFile = FORMAT.parse(&file, &text)?;

        let mut entries =
            parsed.events.values().chain(parsed.metrics.values().map(|it| &it.formula));
        if let Some(entry) = entries.nth(MAX_ENTRIES) {
            let problem = format!("a group may have {MAX_ENTRIES} metrics and events at most");
            return Err(invalid(entry.span().start, problem));
        }

        let mut events = Vec::new();
        for (name, event) in &parsed.events {
            let problem = match Quantity::named(name) {
                Some(_) => Some("it has a quantity's name".into()),
                None => {
                    eaves_pmu::check_syntax(event.get_ref()).err().map(|error| error.to_string())
                }
            };
            if let Some(problem) = problem {
                return Err(invalid(
                    event.span().start,
                    format!("in the event {name:?}: {problem}"),
                ));
            }
            events.push(Quantity::of_event(name, event.get_ref().trim()));
        }
        let known = || events.iter().copied().chain(QUANTITIES);
        let quantity = |name: &str| {
            known().find(|known| known.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
                let nearest = eaves_text::nearest(name, known().map(|known| known.name));
                ValueError::new(format!("there is no quantity {name:?}{nearest}"))
            })
        };

        let mut metrics = Vec::new();
        for (name, entry) in parsed.metrics {
            let (span, source) = (entry.formula.span(), entry.formula.get_ref());
            if quantity(&name).is_ok() {
                return Err(invalid(
                    span.start,
                    format!(
                        "the metric {name:?} has a quantity's name; to get its row, use show = [{name:?}]"
                    ),
                ));
            }
            let formula = Formula::parse(source, quantity).map_err(|error| {
                // Escapes can make the formula differ from the file's text. The error then points
                // at its start.
                let within = text[span.clone()]
                    .find(source.as_str())
                    .map_or(0, |start| start + error.offset);
                invalid(span.start + within, format!("in the metric {name:?}: {error}"))
            })?;
            let text = source.split_whitespace().collect::<Vec<_>>().join(" ");
            metrics.push(Metric { name, unit: entry.unit, help: entry.help, text, formula });
        }
        let all_named = |names: Vec<Spanned<String>>| -> Result<Vec<_>, _> {
            let named = |name: Spanned<String>| {
                quantity(name.get_ref())
                    .map_err(|problem| invalid(name.span().start, problem.to_string()))
            };
            names.into_iter().map(named).collect()
        };
        let used = || metrics.iter().flat_map(Metric::quantities);
        let shown = parsed
            .show
            .map_or_else(|| Ok(events.iter().copied().chain(used()).collect()), all_named)?;
        if shown.is_empty() && metrics.is_empty() {
            return Err(invalid(
                0,
                "a group needs a [metrics.NAME] table with a formula, or show = [quantities]"
                    .into(),
            ));
        }
        let metric_texts = metrics.iter().flat_map(|it| [&it.name, &it.unit, &it.help]);
        let event_texts = parsed.events.iter().flat_map(|(name, event)| [name, event.get_ref()]);
        let has_invalid_text = (metric_texts.chain(event_texts))
            .chain([&parsed.summary, &parsed.description])
            .any(|value| value.contains(char::REPLACEMENT_CHARACTER));
        let warning =
            has_invalid_text.then(|| Warning::GroupNotUtf8 { file: file.clone() }.to_string());
        Ok(Self {
            warnings: warning.into_iter().collect(),
            name: name.to_owned(),
            summary: parsed.summary,
            description: parsed.description,
            path,
            shown,
            needed: parsed.needs.map(all_named).transpose()?,
            metrics,
        })
    }

    /// Makes a group of the events of `-e`, each as a quantity. A list is split at its commas.
    pub fn of_events(lists: &[String]) -> Result<Self, GroupError> {
        let of_event = |event: &str| match (eaves_pmu::check_syntax(event), Quantity::named(event))
        {
            (Err(problem), _) => {
                Err(GroupError::Event { event: event.into(), problem: problem.into() })
            }
            // An event such as `cycles` is also a quantity, and one name cannot have two meanings.
            (Ok(()), Some(quantity)) => Ok(quantity),
            (Ok(()), None) => Ok(Quantity::of_event(event, event)),
        };
        let events = lists.iter().flat_map(|list| eaves_pmu::split_list(list));
        let shown = events.map(of_event).collect::<Result<_, _>>()?;
        Ok(Self { name: "EVENTS".into(), shown, needed: Some(Vec::new()), ..Self::default() })
    }

    /// Whether the quantity is central to the group, and so justifies instrumentation.
    pub fn needs(&self, quantity: &Quantity) -> bool {
        let is_it = |own: &Quantity| own.name == quantity.name;
        self.needed
            .as_ref()
            .map_or_else(|| self.quantities().any(is_it), |all| all.iter().copied().any(is_it))
    }

    /// The name that the group gives each of its events, with the event itself.
    pub(crate) fn events(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.quantities().filter_map(|quantity| Some((quantity.name, quantity.event()?)))
    }

    /// Every quantity that has to be counted for the group, with repeats.
    pub fn quantities(&self) -> impl Iterator<Item = &'static Quantity> {
        self.shown.iter().copied().chain(self.metrics.iter().flat_map(Metric::quantities))
    }
}

#[cfg(test)]
mod tests;
