//! Writes the latest figures in Prometheus's text format. Unavailable figures are left out.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use eaves_count::{Column, Region, Scope};
use eaves_result::SCHEMA;

use crate::output::Destination;
use crate::render::printable;

pub struct TextFile {
    path: PathBuf,
    /// The running total of each counter's series. A series that misses an interval restarts from
    /// 0, which Prometheus allows.
    sums: HashMap<String, f64>,
}

/// The metric families, by name.
type Families = BTreeMap<String, Family>;

struct Family {
    help: String,
    /// The Prometheus type: `counter` or `gauge`.
    kind: &'static str,
    samples: Vec<String>,
}

impl Family {
    fn gauge(help: &str, samples: Vec<String>) -> Self {
        Self { help: help.into(), kind: "gauge", samples }
    }
}

/// A line break is the one control character that the format has an escape for.
fn escaped(text: &str) -> String {
    let lines = text.split('\n').map(|line| printable(line).replace('\\', "\\\\"));
    lines.collect::<Vec<_>>().join("\\n")
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", escaped(value).replace('"', "\\\""))
}

/// Returns the family's name, and a label with the figure's name if that is not valid in a
/// Prometheus name.
fn family(column: &Column) -> (String, Option<String>) {
    let is_plain = column.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match (is_plain, column.formula.is_some()) {
        (true, true) => (format!("eaves_{}", column.name), None),
        (true, false) => (format!("eaves_{}_total", column.name), None),
        (false, true) => ("eaves_metric".into(), Some(label("name", &column.name))),
        (false, false) => ("eaves_event_total".into(), Some(label("name", &column.name))),
    }
}

impl TextFile {
    /// Fails now if it could not be written later.
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        let is_pipe = path
            .metadata()
            .is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_fifo(&found.file_type()));
        anyhow::ensure!(!is_pipe, "{} is a pipe, and --prometheus replaces a file", path.display());
        Destination::file(path)?;
        Ok(Self { path: path.into(), sums: HashMap::new() })
    }

    /// The file is replaced whole, so a reader never sees half of it.
    pub fn update(&mut self, columns: &[Column], interval: &Region) -> anyhow::Result<()> {
        let mut families = self.samples(columns, interval);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        for (name, help, value) in [
            ("eaves_schema", "The version of these names and labels.", SCHEMA.into()),
            ("eaves_updated_timestamp_seconds", "When the last interval ended.", now),
        ] {
            families.insert(name.into(), Family::gauge(help, vec![format!("{name} {value}")]));
        }
        let mut text = String::new();
        for (name, Family { help, kind, samples }) in families {
            writeln!(
                text,
                "# HELP {name} {}\n# TYPE {name} {kind}\n{}",
                escaped(&help),
                samples.join("\n")
            )?;
        }
        Ok(Destination::file(&self.path)?.write_or_drop(text.as_bytes())?)
    }

    fn samples(&mut self, columns: &[Column], interval: &Region) -> Families {
        let (mut families, before) = (Families::new(), std::mem::take(&mut self.sums));
        for (index, column) in columns.iter().enumerate().skip(Column::SECONDS + 1) {
            let (name, named) = family(column);
            let is_counter = column.formula.is_none();
            let is_part = |(_, figure): &(String, eaves_result::Figure)| {
                !figure.cause().is_some_and(|it| it.is_elsewhere())
            };
            let cpus = interval.threads.iter().filter(|_| interval.scope == Scope::Cpus);
            let cpus = cpus
                .filter_map(|row| Some((label("cpu", &row.cpu?.to_string()), row.figures[index])));
            let sockets = interval
                .domains
                .iter()
                .map(|it| (label("socket", &it.socket.to_string()), it.figures[index]));
            let mut parts: Vec<_> = cpus.chain(sockets).filter(is_part).collect();
            // Queries would add a sum to its parts, so a counter has none. A ratio has one, because
            // it cannot be computed from its parts.
            if parts.is_empty() || !is_counter {
                parts.push((label("scope", "all"), interval.total[index]));
            }
            for (owner, figure) in parts {
                let Some(mut value) = figure.value() else { continue };
                let labels: Vec<_> = named.iter().cloned().chain([owner]).collect();
                let sample = format!("{name}{{{}}}", labels.join(","));
                if is_counter {
                    value += before.get(&sample).unwrap_or(&0.0);
                    self.sums.insert(sample.clone(), value);
                }
                let help = || match (&named, &column.formula) {
                    (Some(_), _) => "The figure that the label names.".into(),
                    (_, Some(formula)) => format!("{formula}, over the last interval."),
                    (_, None) => format!("{}, added up over the intervals.", column.name),
                };
                let kind = if is_counter { "counter" } else { "gauge" };
                families
                    .entry(name.clone())
                    .or_insert_with(|| Family { help: help(), kind, samples: Vec::new() })
                    .samples
                    .push(format!("{sample} {value}"));
            }
            let origin =
                [label("figure", &column.name), label("origin", interval.origin(index).name())];
            let origins = families.entry("eaves_origin".into());
            let origins = origins.or_insert_with(|| {
                Family::gauge("Where each figure of the last interval came from.", Vec::new())
            });
            origins.samples.push(format!("eaves_origin{{{}}} 1", origin.join(",")));
        }
        families
    }
}
