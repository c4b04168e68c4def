//! Lists the groups and quantities, with the source that would count each on this machine.

use eaves_count::{Group, Library, Plan, QUANTITIES, Request, Source};
use eaves_result::{MaybeProblem, Problem};
use schemars::JsonSchema;
use serde::Serialize;

/// The groups for `eaves stat -g`.
#[derive(Serialize, JsonSchema)]
pub struct Groups {
    pub groups: Vec<GroupEntry>,
    /// The errors in the user's group files that could not be read.
    pub warnings: Vec<String>,
    /// The directories in which eaves looks for the user's groups.
    pub directories: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct GroupEntry {
    pub name: String,
    pub summary: String,
    pub description: String,
    /// The group's file, or null for a built-in group.
    pub path: Option<String>,
    pub quantities: Vec<QuantityEntry>,
    pub metrics: Vec<MetricEntry>,
}

/// The quantities that a group's formulas can use.
#[derive(Serialize, JsonSchema)]
pub struct Quantities {
    pub quantities: Vec<QuantityEntry>,
}

/// A quantity with its source on this machine, or with the cause and remedy if it has none.
#[derive(Serialize, JsonSchema)]
pub struct QuantityEntry {
    pub name: &'static str,
    pub unit: String,
    pub definition: &'static str,
    /// The source that counts the quantity on this machine, or null if none can.
    pub source: Option<Source>,
    #[serde(flatten)]
    problem: MaybeProblem,
    /// The hardware events from which the quantity is computed.
    pub events: Vec<String>,
    /// The ways in which those events deviate from the definition.
    pub caveats: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct MetricEntry {
    pub name: String,
    pub formula: String,
    pub unit: String,
    pub help: String,
}

/// Lists the named groups, or all groups if there are no names. A group that cannot be loaded is
/// an error if it was named, and a warning otherwise.
pub fn groups(chosen: &[String]) -> anyhow::Result<Groups> {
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
            Err(error) => return Err(error),
        }
    }
    let directories = directories.iter().map(|directory| directory.display().to_string()).collect();
    Ok(Groups { groups, warnings, directories })
}

/// Lists every quantity, with the source that it would get if it were counted alone.
pub fn quantities() -> anyhow::Result<Quantities> {
    let mut quantities = Vec::new();
    for quantity in QUANTITIES.iter() {
        quantities.extend(plan_quantities(&Group { shown: vec![quantity], ..Group::default() })?);
    }
    Ok(Quantities { quantities })
}

/// Plans a run of the group, to learn the source of each of its quantities.
fn plan_quantities(group: &Group) -> anyhow::Result<Vec<QuantityEntry>> {
    let plan = Plan::here(
        group.clone(),
        Request { estimate: eaves_count::Estimating::Traffic, ..Request::default() },
    )?;
    let is_own = |name| group.quantities().any(|quantity| quantity.name == name);
    let own =
        plan.choices.iter().zip(plan.columns()).filter(|(choice, _)| is_own(choice.quantity.name));
    let entries = own.map(|(choice, column)| QuantityEntry {
        name: choice.quantity.name,
        unit: column.unit,
        definition: choice.quantity.definition,
        source: choice.source.ok(),
        problem: choice.source.err().cloned().into(),
        events: column.events,
        caveats: column.caveats,
    });
    Ok(entries.collect())
}

impl QuantityEntry {
    /// The reason why no source can count the quantity, if that is so.
    pub fn problem(&self) -> Option<&Problem> {
        let MaybeProblem(problem) = &self.problem;
        problem.as_ref()
    }

    fn is_timing(&self) -> bool {
        ["seconds", "call_seconds", "calls"].contains(&self.name)
    }
}

impl GroupEntry {
    fn new(group: Group) -> anyhow::Result<Self> {
        let quantities = plan_quantities(&group)?;
        let metrics = group.metrics.into_iter().map(|metric| MetricEntry {
            name: metric.name,
            formula: metric.text,
            unit: metric.unit,
            help: metric.help,
        });
        Ok(Self {
            name: group.name,
            summary: group.summary,
            description: group.description,
            path: group.path.map(|path| path.display().to_string()),
            quantities,
            metrics: metrics.collect(),
        })
    }

    /// The sources that count the group on this machine. The OS times every group, so timing makes
    /// it a source only of a group that has nothing else.
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        let is_only_timing = self.quantities.iter().all(QuantityEntry::is_timing);
        [Source::Pmu, Source::Exact, Source::Os].into_iter().filter(move |&source| {
            self.quantities.iter().any(|quantity| {
                quantity.source == Some(source)
                    && (source != Source::Os || is_only_timing || !quantity.is_timing())
            })
        })
    }

    /// The names of the group's quantities that this machine cannot count.
    pub fn unavailable(&self) -> impl Iterator<Item = &'static str> {
        self.quantities.iter().filter(|quantity| quantity.source.is_none()).map(|it| it.name)
    }
}
