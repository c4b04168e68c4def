//! `eaves list groups` and `eaves list quantities`.

use eaves_count::{Group, Library, Plan, QUANTITIES, Request};

use crate::UsageError;
use crate::output::Report;
use crate::render::{Align, Cell, Look, NA, Table, Tone, printable};

/// How many of a group's missing quantities its line names.
const MOST_MISSING: usize = 3;

#[derive(serde::Serialize)]
struct QuantityEntry {
    name: &'static str,
    unit: String,
    definition: &'static str,
    source: Option<&'static str>,
    cause: Option<&'static str>,
    remedy: Option<&'static str>,
    events: Vec<String>,
    caveats: Vec<String>,
}

#[derive(serde::Serialize)]
struct MetricEntry {
    name: String,
    formula: String,
    unit: String,
    help: String,
}

#[derive(serde::Serialize)]
struct GroupEntry {
    name: String,
    summary: String,
    description: String,
    path: Option<String>,
    quantities: Vec<QuantityEntry>,
    metrics: Vec<MetricEntry>,
}

#[derive(serde::Serialize)]
pub struct Groups {
    groups: Vec<GroupEntry>,
    /// Users' files that could not be read.
    warnings: Vec<String>,
    directories: Vec<String>,
    #[serde(skip)]
    in_full: bool,
}

#[derive(serde::Serialize)]
pub struct Quantities {
    quantities: Vec<QuantityEntry>,
}

/// The group's quantities, each with the source that it would get here.
fn sources(group: Group, request: Request) -> anyhow::Result<Vec<QuantityEntry>> {
    let plan = Plan::here(group.clone(), request)?;
    let is_own = |name| group.quantities().any(|quantity| quantity.name == name);
    let own =
        plan.choices.iter().zip(plan.columns()).filter(|(choice, _)| is_own(choice.quantity.name));
    let entries = own.map(|(choice, column)| QuantityEntry {
        name: choice.quantity.name,
        unit: column.unit,
        definition: choice.quantity.definition,
        source: choice.source.ok().map(|source| source.name()),
        cause: choice.source.err().map(|cause| &*cause.cause),
        remedy: choice.source.err().map(|cause| &*cause.remedy),
        events: column.events,
        caveats: column.caveats,
    });
    Ok(entries.collect())
}

impl Quantities {
    /// Each with the source that it would get by itself.
    pub fn find() -> anyhow::Result<Self> {
        let alone = |quantity| {
            sources(Group { shown: vec![quantity], ..Group::default() }, Request::default())
        };
        let quantities: Vec<_> = QUANTITIES.iter().map(alone).collect::<Result<_, _>>()?;
        Ok(Self { quantities: quantities.into_iter().flatten().collect() })
    }
}

impl Groups {
    pub fn find(chosen: &[String]) -> anyhow::Result<Self> {
        let directories = Library::directories();
        let library = Library::new(&directories);
        let names: Vec<_> = if chosen.is_empty() {
            library.names().collect()
        } else {
            chosen.iter().map(String::as_str).collect()
        };
        let (mut groups, mut warnings) = (Vec::new(), Vec::new());
        for name in names {
            match library.load(name).map_err(Into::into).and_then(GroupEntry::new) {
                Ok(group) => groups.push(group),
                Err(error) if chosen.is_empty() => warnings.push(error.to_string()),
                Err(error) => return Err(UsageError(error.to_string()).into()),
            }
        }
        let directories =
            directories.iter().map(|directory| directory.display().to_string()).collect();
        Ok(Self { groups, warnings, directories, in_full: !chosen.is_empty() })
    }
}

impl GroupEntry {
    fn new(group: Group) -> anyhow::Result<Self> {
        let quantities = sources(group.clone(), Request::default())?;
        let metrics = group.metrics.into_iter().map(|metric| MetricEntry {
            name: metric.name,
            formula: metric.text,
            unit: metric.unit,
            help: metric.help,
        });
        let path = group.path.map(|path| path.display().to_string());
        Ok(Self {
            name: group.name,
            summary: group.summary,
            description: group.description,
            path,
            quantities,
            metrics: metrics.collect(),
        })
    }

    /// Such as "exact; no cycles".
    fn here(&self) -> String {
        let has = |source| {
            self.quantities.iter().any(|quantity| {
                quantity.source == Some(source) && (source != "os" || self.is_from_kernel(quantity))
            })
        };
        let found: Vec<_> =
            ["pmu", "exact", "os"].into_iter().filter(|&source| has(source)).collect();
        let missing: Vec<_> = self
            .quantities
            .iter()
            .filter(|quantity| quantity.source.is_none())
            .map(|quantity| quantity.name)
            .collect();
        match (found.is_empty(), missing.is_empty()) {
            (true, _) => NA.into(),
            (_, true) => found.join(", "),
            _ if missing.len() > MOST_MISSING => {
                format!("{}; no {} and {} more", found.join(", "), missing[0], missing.len() - 1)
            }
            (_, false) => format!("{}; no {}", found.join(", "), missing.join(", ")),
        }
    }

    /// Every group has the time. That makes the kernel a source only of a group with nothing else.
    fn is_from_kernel(&self, quantity: &QuantityEntry) -> bool {
        let is_time = |quantity: &QuantityEntry| {
            matches!(quantity.name, "seconds" | "call_seconds" | "calls")
        };
        !is_time(quantity) || self.quantities.iter().all(is_time)
    }

    fn in_full(&self, look: &Look) -> String {
        let mut text = format!(
            "{}: {}\n",
            look.paint(Tone::Heading, &printable(&self.name)),
            printable(&self.summary)
        );
        for line in self.path.iter().map(String::as_str).chain(self.description.lines()) {
            text += &format!("  {}\n", printable(line));
        }
        text += &format!("\n{}", quantity_table(&self.quantities, look));
        for quantity in self.quantities.iter().filter(|quantity| !quantity.events.is_empty()) {
            let events = format!("{} from {}", quantity.name, quantity.events.join(", "));
            text += &look.paragraph(Tone::Faint, "  events: ", &events);
            text.extend(
                quantity.caveats.iter().map(|it| look.paragraph(Tone::Warning, "    caveat: ", it)),
            );
        }
        for metric in &self.metrics {
            let unit =
                if metric.unit.is_empty() { String::new() } else { format!(" [{}]", metric.unit) };
            text += &format!(
                "\n{}",
                look.paragraph(
                    Tone::Plain,
                    "  ",
                    &format!("{}{unit} = {}", metric.name, metric.formula)
                )
            );
            if !metric.help.is_empty() {
                text += &look.paragraph(Tone::Plain, "    ", &metric.help);
            }
        }
        text
    }
}

fn quantity_table(quantities: &[QuantityEntry], look: &Look) -> String {
    let mut table = Table::new([Align::Left; 4]);
    table.row(Tone::Faint, ["quantity", "unit", "here", "definition"]);
    for quantity in quantities {
        table.row(
            Tone::Plain,
            [quantity.name, &quantity.unit, quantity.source.unwrap_or(NA), quantity.definition],
        );
    }
    let mut causes: Vec<_> =
        quantities.iter().filter_map(|quantity| quantity.cause.zip(quantity.remedy)).collect();
    causes.sort_unstable();
    causes.dedup();
    let note = |(cause, remedy)| {
        look.paragraph(Tone::Warning, "  n/a: ", cause)
            + &look.paragraph(Tone::Faint, "  fix: ", remedy)
    };
    table.render(look) + &causes.into_iter().map(note).collect::<String>()
}

impl Report for Groups {
    fn text(&self, look: &Look) -> String {
        if self.in_full {
            return self
                .groups
                .iter()
                .map(|group| group.in_full(look))
                .collect::<Vec<_>>()
                .join("\n");
        }
        let mut table = Table::new([Align::Left; 3]);
        table.row(Tone::Faint, ["group", "what it counts", "source here"]);
        self.groups
            .iter()
            .for_each(|group| table.row(Tone::Plain, [&group.name, &group.summary, &group.here()]));
        let warnings: String = self
            .warnings
            .iter()
            .map(|warning| look.paragraph(Tone::Warning, "warning: ", warning))
            .collect();
        let own = self
            .directories
            .last()
            .map_or(String::new(), |directory| format!(" Your own go in {directory}."));
        format!(
            "{}\n{warnings}{}",
            table.render(look),
            look.paragraph(
                Tone::Plain,
                "",
                &format!("`eaves list groups NAME` shows one in full.{own}")
            )
        )
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |group: &GroupEntry| {
            [&group.name, &group.summary, &group.here(), &group.path.clone().unwrap_or_default()]
                .map(Cell::text)
                .to_vec()
        };
        [["group", "summary", "source", "path"].map(Cell::text).to_vec()]
            .into_iter()
            .chain(self.groups.iter().map(row))
            .collect()
    }
}

impl Report for Quantities {
    fn text(&self, look: &Look) -> String {
        quantity_table(&self.quantities, look)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |entry: &QuantityEntry| -> [String; 5] {
            [
                entry.name,
                &entry.unit,
                entry.definition,
                entry.source.unwrap_or(""),
                entry.cause.unwrap_or(""),
            ]
            .map(Into::into)
        };
        let rows = [["quantity", "unit", "definition", "source", "cause"].map(String::from)]
            .into_iter()
            .chain(self.quantities.iter().map(row));
        rows.map(|row| row.map(Cell::text).to_vec()).collect()
    }
}
