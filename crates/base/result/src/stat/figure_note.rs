//! What a document says about a figure, apart from its values.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::MaybeProblem;

/// What counts a quantity: the kernel (`os`), hardware counters (`pmu`), instrumentation of the
/// whole run (`exact`), or short instrumented windows in a native run (`windows`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Os,
    Pmu,
    Exact,
    Windows,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Os => "os",
            Self::Pmu => "pmu",
            Self::Exact => "exact",
            Self::Windows => "windows",
        }
    }
}

impl crate::Named for Source {
    const ALL: &'static [Self] = &[Self::Os, Self::Pmu, Self::Exact, Self::Windows];

    fn name(self) -> &'static str {
        Source::name(self)
    }
}

/// The description of a quantity or a metric. Its `cause` and `remedy` are set if any of its values
/// is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FigureNote {
    /// The base unit, or an empty string for a plain count.
    pub unit: String,
    /// What counted a quantity. It is null for a metric, and for a quantity that nothing counts here.
    pub source: Option<Source>,
    /// The formula of a metric.
    pub formula: Option<String>,
    /// Whether text reports give the figure a row.
    #[serde(default = "yes")]
    #[schemars(!default)]
    pub shown: bool,
    /// The hardware events that a quantity is computed from.
    #[serde(default, deserialize_with = "list_or_null")]
    #[schemars(!default, with = "Option<Vec<String>>")]
    pub events: Vec<String>,
    /// How those events deviate from the figure's definition.
    #[serde(default)]
    #[schemars(!default)]
    pub caveats: Vec<String>,
    /// Whether a total is the mean of the sockets rather than their sum, as for a clock's cycles.
    #[serde(default)]
    #[schemars(!default)]
    pub averaged: bool,
    /// Under multiplexing, the smallest fraction of the time for which a scaled value was counted.
    pub share: Option<f64>,
    #[serde(flatten)]
    pub problem: MaybeProblem,
}

fn yes() -> bool {
    true
}

/// The released schema allows `null` in place of an empty list.
fn list_or_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
