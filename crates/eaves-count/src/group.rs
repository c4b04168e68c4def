//! A group's file: a description, and formulas over quantities.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::formula::{self, Formula};
use crate::quantity::Quantity;

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const SCHEMA: u32 = 1;

#[derive(Debug, Clone, Default)]
pub struct Group {
    pub name: String,
    pub summary: String,
    pub description: String,
    /// `None` for a built-in group.
    pub path: Option<PathBuf>,
    /// The quantities that get a row in text reports.
    pub shown: Vec<&'static Quantity>,
    pub metrics: Vec<Metric>,
}

#[derive(Debug, Clone)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    pub help: String,
    /// On one line.
    pub text: String,
    pub(crate) formula: Formula,
}

#[derive(Debug, thiserror::Error)]
pub enum GroupError {
    #[error("there is no group {name:?}{suggestion}\n  `eaves list groups` shows them all")]
    Unknown { name: String, suggestion: String },
    #[error("cannot read the group {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{file}:{line}:{column}: {problem}")]
    Invalid { file: String, line: usize, column: usize, problem: String },
    #[error(
        "the groups {first} and {second} both have a metric {metric:?}, with different formulas\n  fix: rename one"
    )]
    Clash { metric: String, first: String, second: String },
}

#[derive(Deserialize)]
struct Version {
    schema: Option<Spanned<u32>>,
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

impl Group {
    pub fn parse(name: &str, path: Option<PathBuf>, bytes: &[u8]) -> Result<Self, GroupError> {
        let file = path.as_ref().map_or(name.to_owned(), |path| path.display().to_string());
        let text = decode(bytes);
        let invalid = |offset: usize, problem: String| {
            let before = &text[..text.floor_char_boundary(offset)];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            GroupError::Invalid {
                file: file.clone(),
                line: before.matches('\n').count() + 1,
                column,
                problem,
            }
        };
        let not_toml = |error: toml::de::Error| {
            invalid(error.span().map_or(0, |span| span.start), error.message().trim().to_owned())
        };

        let mut table = DeTable::parse(&text).map_err(not_toml)?;
        let duplicate = |offset| invalid(offset, "duplicate key".into());
        lower_keys(table.get_mut()).map_err(duplicate)?;
        let metric_tables = table
            .get_mut()
            .get_mut("metrics")
            .and_then(as_table)
            .into_iter()
            .flat_map(|metrics| metrics.iter_mut());
        metric_tables
            .filter_map(|(_, metric)| as_table(metric))
            .try_for_each(lower_keys)
            .map_err(duplicate)?;

        // First, because a later schema may have keys that this one refuses.
        let version = Version::deserialize(Deserializer::from(table.clone())).map_err(not_toml)?;
        if let Some(schema) = version.schema.filter(|schema| *schema.get_ref() != SCHEMA) {
            return Err(invalid(
                schema.span().start,
                format!("this eaves reads groups of schema {SCHEMA}, not {}", schema.get_ref()),
            ));
        }
        let parsed = GroupFile::deserialize(Deserializer::from(table)).map_err(not_toml)?;

        let mut metrics = Vec::new();
        for (name, entry) in parsed.metrics {
            let (span, source) = (entry.formula.span(), entry.formula.get_ref());
            if Quantity::named(&name).is_some() {
                return Err(invalid(
                    span.start,
                    format!(
                        "the metric {name:?} has a quantity's name; to get its row, use show = [{name:?}]"
                    ),
                ));
            }
            let formula = Formula::parse(source).map_err(|error| {
                // Escapes make the formula differ from the file's text. Then point at its start.
                let within = text[span.clone()]
                    .find(source.as_str())
                    .map_or(0, |start| start + error.offset);
                invalid(span.start + within, format!("in the metric {name:?}: {error}"))
            })?;
            let text = source.split_whitespace().collect::<Vec<_>>().join(" ");
            metrics.push(Metric { name, unit: entry.unit, help: entry.help, text, formula });
        }
        let named = |name: &Spanned<String>| {
            Quantity::named(name.get_ref().trim()).ok_or_else(|| {
                invalid(name.span().start, formula::unknown_quantity(name.get_ref()))
            })
        };
        let shown: Vec<_> = match parsed.show {
            Some(names) => names.iter().map(named).collect::<Result<_, _>>()?,
            None => metrics.iter().flat_map(|metric| metric.formula.quantities()).collect(),
        };
        if shown.is_empty() && metrics.is_empty() {
            return Err(invalid(
                0,
                "a group needs a [metrics.NAME] table with a formula, or show = [quantities]"
                    .into(),
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            summary: parsed.summary,
            description: parsed.description,
            path,
            shown,
            metrics,
        })
    }

    /// What it needs counted, with repeats.
    pub fn quantities(&self) -> impl Iterator<Item = &'static Quantity> {
        self.shown
            .iter()
            .copied()
            .chain(self.metrics.iter().flat_map(|metric| metric.formula.quantities()))
    }
}

fn as_table<'a, 'text>(value: &'a mut Spanned<DeValue<'text>>) -> Option<&'a mut DeTable<'text>> {
    if let DeValue::Table(table) = value.get_mut() { Some(table) } else { None }
}

/// Lets keys be written in any letter case. Fails with the place of a key that is there twice.
fn lower_keys(table: &mut DeTable<'_>) -> Result<(), usize> {
    for (key, value) in std::mem::take(table) {
        if table
            .insert(Spanned::new(key.span(), key.get_ref().to_lowercase().into()), value)
            .is_some()
        {
            return Err(key.span().start);
        }
    }
    Ok(())
}

/// Text as editors save it: UTF-8, UTF-16 or else Latin-1, with any line ends and blanks.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>(),
        )
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec())
            .unwrap_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect()),
    };
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
}

#[cfg(test)]
mod tests;
