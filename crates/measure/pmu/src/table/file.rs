//! The TOML format of an event table.

use eaves_text::toml::{Format, Spanned};
use indexmap::IndexMap;
use serde::Deserialize;

pub const FORMAT: Format = Format { name: "event tables", schema: 1, named_entries: &["events"] };

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableFile {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    #[serde(default)]
    pub title: String,
    /// The table that this one inherits from.
    pub like: Option<Spanned<String>>,
    /// The processors that the table applies to.
    pub cpu: Option<Match>,
    /// libpfm4's model of the core. An empty name removes the inherited one.
    pub catalogue: Option<String>,
    #[serde(default)]
    pub withheld: Vec<String>,
    #[serde(default)]
    pub units: IndexMap<String, String>,
    #[serde(default)]
    pub events: IndexMap<String, Spanned<OwnEvent>>,
    #[serde(default)]
    pub quantities: IndexMap<String, Spanned<Formulas>>,
    #[serde(default)]
    pub caveats: IndexMap<String, Caveat>,
}

/// The processors that a table applies to.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Match {
    pub vendor: String,
    pub family: u64,
    pub models: Vec<Numbers>,
    pub steppings: Option<Vec<Numbers>>,
    /// The PMU's name, for the efficiency cores of a hybrid processor.
    pub pmu: Option<String>,
    /// The feature flags that only later processors have.
    #[serde(default)]
    pub lacks: Vec<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a number, or [first, last]")]
pub enum Numbers {
    One(u64),
    Range(u64, u64),
}

impl Numbers {
    pub fn range(self) -> std::ops::RangeInclusive<u64> {
        match self {
            Self::One(number) => number..=number,
            Self::Range(first, last) => first..=last,
        }
    }
}

/// An event that the table defines itself, because libpfm4 lacks it or has a wrong code.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnEvent {
    pub code: String,
    #[serde(default)]
    pub about: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a formula, or a list of them")]
pub enum Formulas {
    One(String),
    Alternatives(Vec<String>),
}

/// A note on how a processor's events deviate from a quantity's definition, or why it has none.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caveat {
    /// The quantities that it applies to. A trailing `*` matches any suffix.
    pub on: Vec<String>,
    #[serde(default)]
    pub text: String,
    /// Whether the figure can be far off, so that instrumentation is preferred where it is
    /// available.
    #[serde(default)]
    pub serious: bool,
}
