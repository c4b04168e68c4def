//! Compares two results, region by region and function by function.

use eaves_count::{Library, Quantity};
use eaves_result::Origin;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::{Document, Row, completeness};

/// The counts that repeat from run to run, and of which more is worse.
const STEADY: [&str; 5] = ["flops_dp", "flops_sp", "l2_bytes", "l3_bytes", "mem_bytes"];
/// The same, unless threads spin while they wait.
const STEADY_WITHOUT_WAITING: [&str; 3] = ["l1_bytes", "load_bytes", "store_bytes"];
/// Of these more is better, as of every figure whose unit ends in one of those.
const HIGHER_IS_BETTER: [&str; 9] = [
    "vectorisation",
    "dp_vectorisation",
    "sp_vectorisation",
    "bytes_per_access",
    "ipc",
    "retiring",
    "retiring_light",
    "clock_ratio",
    "instructions_per_branch",
];
const UNITS_OF_GAINS: [&str; 3] = ["/s", "FLOP/B", "Hz"];
/// Addresses differ from run to run, and with them a few misses.
const SIMULATION_SLACK_BYTES: f64 = 65536.0;

#[derive(Debug, Default)]
pub struct Gate {
    /// The increase in percent above which a figure fails. `None` only compares.
    pub threshold: Option<f64>,
    /// Empty for the steady counts.
    pub figures: Vec<String>,
    /// Those of them that are the user's own, and of which more is better.
    pub higher: Vec<String>,
    /// Empty for all.
    pub regions: Vec<String>,
}

impl Gate {
    /// A figure in `higher` that is eaves's own in this result, and of which more is worse.
    pub fn reversed_figure<'a>(&self, document: &'a Document) -> Option<&'a str> {
        let library = Library::new(&[]);
        let groups = library.names().filter_map(|name| library.load(name).ok());
        let metrics: Vec<_> = groups.flat_map(|group| group.metrics).collect();
        let mut figures = document.regions.iter().flat_map(|row| row.total.values.keys());
        let is_reversed = |&figure: &&String| {
            let note = document.figures.get(figure);
            let formula = note.and_then(|note| note.formula.as_ref());
            let is_metric = |metric: &eaves_count::Metric| {
                metric.name == *figure && formula.is_none_or(|formula| *formula == metric.text)
            };
            self.is_higher(figure)
                && !is_gain(figure, note.map_or("", |note| &note.unit))
                && (Quantity::named(figure).is_some()
                    || note.is_some_and(|note| note.meaning.is_some())
                    || metrics.iter().any(is_metric))
        };
        figures.find(is_reversed).map(String::as_str)
    }

    fn is_higher(&self, figure: &str) -> bool {
        self.higher.iter().any(|name| name.eq_ignore_ascii_case(figure))
    }
}

fn is_gain(figure: &str, unit: &str) -> bool {
    HIGHER_IS_BETTER.contains(&figure) || UNITS_OF_GAINS.iter().any(|end| unit.ends_with(end))
}

/// Whether the run set out to count a steady figure. Its machine may lack the level, or the simulator.
fn was_counted(document: &Document, figure: &str) -> bool {
    let is_report = !document.has_counts_only();
    is_report && (figure.starts_with("flops") || document.simulation.is_some())
        || document.figures.get(figure).is_some_and(|note| note.source.as_deref() == Some("exact"))
        || document
            .regions
            .iter()
            .any(|row| matches!(row.origin(figure), Origin::Exact | Origin::Simulated))
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub threshold: Option<f64>,
    pub passes: bool,
    /// Why it does not, besides the changes that fail.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub changes: Vec<Change>,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub name: String,
    pub scope: String,
    pub figure: String,
    pub unit: String,
    pub old: Option<f64>,
    pub new: Option<f64>,
    /// In percent. `None` from zero, or if a side is missing.
    pub change: Option<f64>,
    /// The less certain of the two.
    pub origin: &'static str,
    pub higher_is_better: bool,
    /// Whether the threshold applies to it.
    pub gated: bool,
    pub fails: bool,
}

/// Both sides of each row, in the order of the old result.
fn paired<'a>(old: &'a [Row], new: &'a [Row]) -> Vec<[Option<&'a Row>; 2]> {
    let mut pairs: IndexMap<_, [Option<&Row>; 2]> = IndexMap::new();
    for (side, rows) in [old, new].into_iter().enumerate() {
        let mut seen: IndexMap<_, usize> = IndexMap::new();
        for row in rows {
            // Static functions may share a name. A program's file may be renamed, so that is no help.
            let key = (
                &row.name,
                &row.scope,
                row.place.as_ref().and_then(|it| it.file.as_ref()?.rsplit('/').next()),
            );
            let occurrence = *seen.entry(key).and_modify(|count| *count += 1).or_default();
            pairs.entry((key, occurrence)).or_default()[side] = Some(row);
        }
    }
    pairs.into_values().collect()
}

pub fn compare(old: &Document, new: &Document, gate: &Gate) -> Diff {
    let mut diff = Diff {
        threshold: gate.threshold,
        passes: true,
        problems: Vec::new(),
        warnings: Vec::new(),
        changes: Vec::new(),
    };
    let same_caches = old.simulation.as_ref().map(|it| &it.caches)
        == new.simulation.as_ref().map(|it| &it.caches);
    let can_wait = |it: &Document| {
        !it.skips_waiting && it.regions.first().is_some_and(|row| row.threads.len() > 1)
    };
    let waiting_differs = can_wait(old) || can_wait(new);
    if !same_caches && old.simulation.is_some() && new.simulation.is_some() {
        diff.warnings.push("the two simulated different caches, so by default their traffic cannot fail; give both runs the same --machine".into());
    }
    if [old, new].iter().any(|it| it.simulation.as_ref().is_some_and(|it| it.sampled)) {
        diff.warnings.push("a result scaled its traffic up from a sample of the cache sets, which can be far off in small or strided regions; measure it again".into());
    }
    if gate.threshold.is_none() && !gate.figures.is_empty() {
        diff.warnings.push("no figure can fail without --threshold".into());
    }
    if waiting_differs {
        diff.warnings.push("threads' waiting was counted, so instructions, loads and stores vary; add --skip-waiting to `eaves stat`".into());
    }
    let is_default = |figure: &str, rows: [&Row; 2]| {
        let origins = rows.map(|row| row.origin.get(figure).map_or("", String::as_str));
        let repeats = |origin| {
            matches!(origin, "exact" | "unavailable") || origin == "simulated" && same_caches
        };
        origins.into_iter().all(repeats)
            && (STEADY.contains(&figure)
                || !waiting_differs && STEADY_WITHOUT_WAITING.contains(&figure))
    };

    let is_chosen =
        |name: &str| gate.regions.is_empty() || gate.regions.iter().any(|it| it == name);
    let mut lacking_before = IndexSet::new();
    let functions =
        paired(&old.functions, &new.functions).into_iter().filter(|_| gate.regions.is_empty());
    for pair in paired(&old.regions, &new.regions).into_iter().chain(functions) {
        let Some(row) = pair[0].or(pair[1]).filter(|row| is_chosen(&row.name)) else { continue };
        let is_region = row.scope != "function";
        let [Some(before), Some(after)] = pair else {
            match pair[0] {
                _ if !is_region => {}
                Some(_) => diff
                    .problems
                    .push(format!("the region {:?} is missing from the new result", row.name)),
                None => diff.warnings.push(format!("the region {:?} is new", row.name)),
            }
            continue;
        };
        for figure in before.total.values.keys() {
            let is_named = gate.figures.iter().any(|name| name.eq_ignore_ascii_case(figure));
            let is_picked = if gate.figures.is_empty() {
                is_default(figure, [before, after])
                    || !after.total.values.contains_key(figure) && STEADY.contains(&figure.as_str())
            } else {
                is_named
            };
            // A ratio may be undefined in some region, but a count never is.
            let is_due = || match is_named {
                true => Quantity::named(figure).is_some(),
                false => was_counted(old, figure),
            };
            if is_picked && is_region && before.value(figure).is_none() && is_due() {
                lacking_before.insert(&figure[..]);
            }
            let unit = old.figures.get(figure).map_or(String::new(), |note| note.unit.clone());
            diff.changes.push(change(figure, unit, [before, after], is_picked && is_region, gate));
        }
        let is_perturbed = |row: &Row| row.origin("seconds") == Origin::Perturbed;
        if row.scope == "program" && is_perturbed(before) != is_perturbed(after) {
            diff.warnings.push("only one run was timed under instrumentation, so their times and rates do not compare; give it --replay".into());
        }
    }

    let lost =
        diff.changes.iter().filter(|it| it.gated && it.new.is_none()).map(|it| &it.figure[..]);
    for (which, document, figures) in [("old", old, &lacking_before), ("new", new, &lost.collect())]
    {
        let Some(&first) = figures.first() else { continue };
        let cause = document.figures.get(first).and_then(|note| note.cause.as_ref());
        diff.problems.push(format!(
            "the {which} result lacks values of {}{}",
            Vec::from_iter(figures.iter().copied()).join(", "),
            cause.map_or(String::new(), |cause| format!(": {cause}"))
        ));
    }

    for name in gate
        .regions
        .iter()
        .filter(|&name| old.regions.iter().chain(&new.regions).all(|row| row.name != *name))
    {
        diff.problems.push(format!("neither result has a region {name:?}"));
    }
    for name in gate.figures.iter().filter(|name| {
        let gated = diff.changes.iter().filter(|it| it.gated).map(|it| &it.figure[..]);
        !gated.chain(lacking_before.iter().copied()).any(|figure| figure.eq_ignore_ascii_case(name))
    }) {
        let known = eaves_text::nearest(name, old.figures.keys().map(String::as_str));
        diff.problems
            .push(format!("the old result has no value of {name:?} to compare with{known}"));
    }
    diff.problems.extend(completeness::problems(old, new, is_chosen));
    if gate.threshold.is_some()
        && diff.problems.is_empty()
        && gate.figures.is_empty()
        && !diff.changes.iter().any(|it| it.gated)
    {
        diff.problems.push("the results share no exact FLOPs or bytes for the threshold; count FLOPS_DP or MEM_DP, or name a --figure".into());
    }
    diff.passes = gate.threshold.is_none()
        || diff.problems.is_empty() && !diff.changes.iter().any(|it| it.fails);
    diff
}

fn change(
    figure: &str,
    unit: String,
    [before, after]: [&Row; 2],
    is_picked: bool,
    gate: &Gate,
) -> Change {
    let (old, new) = (before.value(figure), after.value(figure));
    let origin = before.origin(figure).max(after.origin(figure));
    let percent = old
        .zip(new)
        .map(|(old, new)| if old == new { 0.0 } else { 100.0 * (new - old) / old.abs() });
    let slack =
        if origin == Origin::Simulated && unit == "B" { SIMULATION_SLACK_BYTES } else { 0.0 };
    let higher_is_better = is_gain(figure, &unit) || gate.is_higher(figure);
    let sign = if higher_is_better { -1.0 } else { 1.0 };
    let gated = is_picked && old.is_some();
    let is_worse = |threshold: f64| match old.zip(new).zip(percent) {
        Some(((old, new), percent)) => sign * percent > threshold && (new - old).abs() > slack,
        // A figure that has gone cannot be shown to pass.
        None => true,
    };
    Change {
        name: before.name.clone(),
        scope: before.scope.clone(),
        figure: figure.into(),
        unit,
        old,
        new,
        change: percent.filter(|percent| percent.is_finite()),
        origin: origin.name(),
        higher_is_better,
        gated,
        fails: gated && gate.threshold.is_some_and(is_worse),
    }
}
