//! A table's file, as written.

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
    pub like: Option<Spanned<String>>,
    pub cpu: Option<Match>,
    /// Empty for none, whatever the table that it is like has.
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

/// The processors that a table is for.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Match {
    pub vendor: String,
    pub family: u64,
    pub models: Vec<Numbers>,
    pub steppings: Option<Vec<Numbers>>,
    /// For the small cores of a hybrid processor.
    pub pmu: Option<String>,
    /// Feature flags that came only with later processors.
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

/// An event that the catalogue lacks, or has wrong.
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

/// How a processor's events deviate from a quantity's definition, or why it has none.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caveat {
    /// Quantities; a `*` at the end of one stands for anything.
    pub on: Vec<String>,
    #[serde(default)]
    pub text: String,
    /// The figure can be far off, so instrumentation is better where it exists.
    #[serde(default)]
    pub serious: bool,
}
