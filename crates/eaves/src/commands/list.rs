//! `eaves list`: what exists, and what works here.

use eaves_count::{Group, Library, Plan, QUANTITIES, Request};

use crate::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, Look, Table, Tone, printable};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eaves list groups\n  eaves list groups FLOPS_DP\n  eaves list quantities"
)]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// The groups for `eaves stat -g`
    Groups {
        /// Show these in full, with their formulas
        #[arg(value_name = "GROUP")]
        names: Vec<String>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// The quantities that a group's formulas can use
    Quantities {
        #[command(flatten)]
        output: OutputArgs,
    },
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    match args.what {
        What::Groups { names, output } => {
            output.open(Stream::Stdout)?.write(&Groups::find(&names)?)?
        }
        What::Quantities { output } => {
            // With a replay, each quantity gets its best source whatever the others need.
            let all = Group { shown: QUANTITIES.iter().collect(), ..Group::default() };
            let quantities = sources(all, Request { replay: true, ..Request::default() })?;
            output.open(Stream::Stdout)?.write(&Quantities { quantities })?;
        }
    }
    Ok(0)
}

#[derive(serde::Serialize)]
struct QuantityEntry {
    name: &'static str,
    unit: &'static str,
    definition: &'static str,
    source: Option<&'static str>,
    cause: Option<&'static str>,
    remedy: Option<&'static str>,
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
struct Groups {
    groups: Vec<GroupEntry>,
    /// Users' files that could not be read.
    warnings: Vec<String>,
    directories: Vec<String>,
    #[serde(skip)]
    in_full: bool,
}

#[derive(serde::Serialize)]
struct Quantities {
    quantities: Vec<QuantityEntry>,
}

/// The group's quantities, each with the source that it would get here.
fn sources(group: Group, request: Request) -> anyhow::Result<Vec<QuantityEntry>> {
    let plan = Plan::here(group.clone(), request)?;
    let own = plan
        .choices
        .iter()
        .filter(|choice| group.quantities().any(|quantity| quantity.name == choice.quantity.name));
    let entries = own.map(|choice| QuantityEntry {
        name: choice.quantity.name,
        unit: choice.quantity.unit,
        definition: choice.quantity.definition,
        source: choice.source.ok().map(|source| source.name()),
        cause: choice.source.err().map(|cause| &*cause.cause),
        remedy: choice.source.err().map(|cause| &*cause.remedy),
    });
    Ok(entries.collect())
}

impl Groups {
    fn find(chosen: &[String]) -> anyhow::Result<Self> {
        let directories = Library::directories();
        let library = Library::new(&directories);
        let names: Vec<_> = if chosen.is_empty() {
            library.names().collect()
        } else {
            chosen.iter().map(String::as_str).collect()
        };
        let (mut groups, mut warnings) = (Vec::new(), Vec::new());
        for name in names {
            match library.load(name) {
                Ok(group) => groups.push(GroupEntry::new(group)?),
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
            (true, _) => "n/a".into(),
            (_, true) => found.join(", "),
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
            [quantity.name, quantity.unit, quantity.source.unwrap_or("n/a"), quantity.definition],
        );
    }
    let mut causes: Vec<_> =
        quantities.iter().filter_map(|quantity| quantity.cause.zip(quantity.remedy)).collect();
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
        let row = |entry: &QuantityEntry| {
            [
                entry.name,
                entry.unit,
                entry.definition,
                entry.source.unwrap_or(""),
                entry.cause.unwrap_or(""),
            ]
        };
        let rows = [["quantity", "unit", "definition", "source", "cause"]]
            .into_iter()
            .chain(self.quantities.iter().map(row));
        rows.map(|row| row.map(Cell::text).to_vec()).collect()
    }
}
