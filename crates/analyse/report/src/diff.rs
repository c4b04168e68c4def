//! Compares two results, region by region and function by function.

use eaves_result::{OpenEnum, Origin, stat};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::completeness;
use crate::document::{Document, FigureNote, Row};
use crate::kinds::Scope;

/// The counts that repeat from run to run, and of which more is worse.
const REPEATABLE: [&str; 5] = ["flops_dp", "flops_sp", "l2_bytes", "l3_bytes", "mem_bytes"];
/// The counts that repeat only if the spin-waiting of threads is not counted.
const REPEATABLE_WITHOUT_WAITING: [&str; 3] = ["l1_bytes", "load_bytes", "store_bytes"];
/// The built-in figures for which a higher value is better, apart from those recognised by their unit.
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
/// A higher value is better for every figure whose unit ends in one of these.
const HIGHER_IS_BETTER_UNITS: [&str; 3] = ["/s", "FLOP/B", "Hz"];
/// Simulated traffic may grow by this much, because addresses and so a few misses vary between runs.
const SIMULATION_SLACK_BYTES: f64 = 65536.0;

/// The conditions under which a comparison fails.
#[derive(Debug, Default)]
pub struct Gate {
    /// The percentage by which a figure may get worse. Without it, nothing fails.
    pub threshold: Option<f64>,
    /// The figures that may fail. If there are none, the repeatable counts may.
    pub figures: Vec<String>,
    /// The user's own metrics among `figures` for which a higher value is better.
    pub higher: Vec<String>,
    /// The regions to compare. If there are none, all are compared.
    pub regions: Vec<String>,
}

/// The quantities and metrics that eaves itself defines.
#[derive(Debug, Default)]
pub struct BuiltInFigures {
    pub quantities: Vec<&'static str>,
    pub metrics: Vec<BuiltInMetric>,
}

#[derive(Debug)]
pub struct BuiltInMetric {
    pub name: String,
    pub formula: String,
}

/// The comparison of two results.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Diff {
    /// The percentage by which a figure may get worse.
    pub threshold: Option<f64>,
    pub passes: bool,
    /// The reasons why the comparison fails, apart from the changes that fail.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub changes: Vec<Change>,
}

/// One figure of a region or a function, in both results.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Change {
    /// The name of the region or the function.
    pub name: String,
    pub scope: OpenEnum<Scope>,
    pub figure: String,
    pub unit: String,
    pub old: Option<f64>,
    pub new: Option<f64>,
    /// The change in percent. It is null for a change from zero, or if either value is missing.
    pub change: Option<f64>,
    /// The weaker of the two values' origins.
    pub origin: Origin,
    pub higher_is_better: bool,
    /// Whether the threshold applies to it.
    pub gated: bool,
    pub fails: bool,
}

/// A row in both results. One of the two may lack it.
#[derive(Default, Clone, Copy)]
struct Pair<'a> {
    old: Option<&'a Row>,
    new: Option<&'a Row>,
}

/// A comparison in progress.
struct Comparison<'a> {
    old: &'a Document,
    new: &'a Document,
    gate: &'a Gate,
    built_in: &'a BuiltInFigures,
    /// The figures that should be compared, but have no value in some region of the old result.
    missing_in_old: IndexSet<&'a str>,
    diff: Diff,
}

impl BuiltInFigures {
    fn has_quantity(&self, figure: &str) -> bool {
        self.quantities.iter().any(|name| name.eq_ignore_ascii_case(figure))
    }

    /// A metric of a built-in name is the user's own if its formula differs.
    fn has(&self, figure: &str, note: Option<&FigureNote>) -> bool {
        let formula = note.and_then(|note| note.formula.as_ref());
        let is_same = |metric: &BuiltInMetric| {
            metric.name == figure && formula.is_none_or(|formula| *formula == metric.formula)
        };
        self.has_quantity(figure)
            || note.is_some_and(|note| note.meaning.is_some())
            || self.metrics.iter().any(is_same)
    }
}

impl Gate {
    /// Finds a figure in `higher` that is built in, and for which a higher value is in fact worse.
    pub fn reversed_figure<'a>(
        &self,
        document: &'a Document,
        built_in: &BuiltInFigures,
    ) -> Option<&'a str> {
        let figures = document.regions.iter().flat_map(|row| row.total.values.keys());
        figures.map(String::as_str).find(|&figure| {
            let note = document.figures.get(figure);
            self.is_higher(figure)
                && !is_higher_better(figure, note.map_or("", |note| &note.unit))
                && built_in.has(figure, note)
        })
    }

    fn is_higher(&self, figure: &str) -> bool {
        self.higher.iter().any(|name| name.eq_ignore_ascii_case(figure))
    }

    fn names_figure(&self, figure: &str) -> bool {
        self.figures.iter().any(|name| name.eq_ignore_ascii_case(figure))
    }

    fn includes_region(&self, name: &str) -> bool {
        self.regions.is_empty() || self.regions.iter().any(|region| region == name)
    }
}

/// Compares every figure of the old result with the new one, and applies the gate.
pub fn compare(old: &Document, new: &Document, gate: &Gate, built_in: &BuiltInFigures) -> Diff {
    let diff = Diff {
        threshold: gate.threshold,
        passes: true,
        problems: Vec::new(),
        warnings: Vec::new(),
        changes: Vec::new(),
    };
    let mut comparison =
        Comparison { old, new, gate, built_in, missing_in_old: IndexSet::new(), diff };
    comparison.warn_about_settings();
    let functions = paired(&old.functions, &new.functions).filter(|_| gate.regions.is_empty());
    for pair in paired(&old.regions, &new.regions).chain(functions) {
        comparison.compare_pair(pair);
    }
    comparison.report_missing_values();
    comparison.report_unknown_names();
    comparison.finish()
}

impl<'a> Comparison<'a> {
    fn has_same_caches(&self) -> bool {
        let caches = |document: &'a Document| document.simulation.as_ref().map(|it| &it.caches);
        caches(self.old) == caches(self.new)
    }

    /// Whether either result may include the spin-waiting of threads.
    fn counts_waiting(&self) -> bool {
        [self.old, self.new].into_iter().any(|document| {
            !document.skips_waiting
                && document.regions.first().is_some_and(|row| row.threads.len() > 1)
        })
    }

    fn warn_about_settings(&mut self) {
        let simulations = [self.old, self.new].map(|document| document.simulation.as_ref());
        let warnings = [
            (
                !self.has_same_caches() && simulations.iter().all(Option::is_some),
                "the two results simulated different caches, so by default their traffic cannot fail; give both runs the same --machine",
            ),
            (
                simulations.iter().flatten().any(|simulation| simulation.sampled),
                "a result scaled its traffic up from a sample of the cache sets, which can be far off in small or strided regions; measure it again",
            ),
            (
                [self.old, self.new]
                    .iter()
                    .flat_map(|it| &it.regions)
                    .any(|row| !row.error.is_empty()),
                "a result has estimates, so only a change beyond their errors can fail; for exact counts, use `report --replay` or `stat --source exact`",
            ),
            (
                self.gate.threshold.is_none() && !self.gate.figures.is_empty(),
                "no figure can fail without --threshold",
            ),
            (
                self.counts_waiting(),
                "the threads' spin-waiting was counted, so instructions, loads and stores vary; add --skip-waiting to `eaves stat`",
            ),
        ];
        let applicable = warnings.into_iter().filter(|&(applies, _)| applies);
        self.diff.warnings.extend(applicable.map(|(_, warning)| warning.into()));
    }

    fn compare_pair(&mut self, pair: Pair<'a>) {
        let Some(row) = pair.old.or(pair.new).filter(|row| self.gate.includes_region(&row.name))
        else {
            return;
        };
        match (pair.old, pair.new) {
            (Some(old), Some(new)) => self.compare_rows(old, new),
            _ if row.scope == Scope::Function => {}
            (Some(_), None) => {
                self.diff
                    .problems
                    .push(format!("the region {:?} is missing from the new result", row.name));
            }
            (None, _) => self.diff.warnings.push(format!("the region {:?} is new", row.name)),
        }
    }

    fn compare_rows(&mut self, old: &'a Row, new: &'a Row) {
        for figure in old.total.values.keys() {
            // Functions never fail, because inlining moves work between them.
            let is_selected = old.scope != Scope::Function && self.selects(figure, old, new);
            if is_selected && old.value(figure).is_none() && self.needs_a_value(figure) {
                self.missing_in_old.insert(figure);
            }
            let change = self.change(figure, old, new, is_selected);
            self.diff.changes.push(change);
        }
        let is_perturbed = |row: &Row| row.origin("seconds") == Origin::Perturbed;
        if old.scope == Scope::Region(stat::Scope::Program)
            && is_perturbed(old) != is_perturbed(new)
        {
            self.diff.warnings.push("only one run was timed under instrumentation, so their times and rates are not comparable; repeat it with --replay".into());
        }
    }

    /// Whether the gate covers a figure of a region.
    fn selects(&self, figure: &str, old: &Row, new: &Row) -> bool {
        if !self.gate.figures.is_empty() {
            return self.gate.names_figure(figure);
        }
        let repeats = |row: &Row| match row.origin.get(figure).and_then(OpenEnum::known) {
            Some(Origin::Exact | Origin::Unavailable) => true,
            Some(Origin::Simulated) => self.has_same_caches(),
            Some(Origin::Estimated) => !figure.ends_with("bytes") || self.has_same_caches(),
            _ => false,
        };
        let both_repeat = repeats(old) && repeats(new);
        if REPEATABLE.contains(&figure) {
            return both_repeat || !new.total.values.contains_key(figure);
        }
        REPEATABLE_WITHOUT_WAITING.contains(&figure) && both_repeat && !self.counts_waiting()
    }

    /// A ratio may be undefined in some region, but a count never is.
    fn needs_a_value(&self, figure: &str) -> bool {
        match self.gate.names_figure(figure) {
            true => self.built_in.has_quantity(figure),
            false => was_counted(self.old, figure),
        }
    }

    fn change(&self, figure: &str, before: &Row, after: &Row, is_selected: bool) -> Change {
        let unit = self.old.figures.get(figure).map_or(String::new(), |note| note.unit.clone());
        let (old, new) = (before.value(figure), after.value(figure));
        let origin = before.origin(figure).max(after.origin(figure));
        let percent = old
            .zip(new)
            .map(|(old, new)| if old == new { 0.0 } else { 100.0 * (new - old) / old.abs() });
        let slack =
            if origin == Origin::Simulated && unit == "B" { SIMULATION_SLACK_BYTES } else { 0.0 };
        let error = |row: &Row| {
            row.value(figure).zip(row.error(figure)).map_or(0.0, |(value, error)| value * error)
        };
        let errors = error(before).hypot(error(after));
        let higher_is_better = is_higher_better(figure, &unit) || self.gate.is_higher(figure);
        let sign = if higher_is_better { -1.0 } else { 1.0 };
        let gated = is_selected && old.is_some();
        let is_worse = |threshold: f64| match (old, new, percent) {
            (Some(old), Some(new), Some(percent)) => {
                sign * percent > threshold
                    && (new - old).abs() > slack
                    && sign * (new - old) - errors > threshold / 100.0 * old.abs()
            }
            // A figure that has gone cannot be shown to pass.
            _ => true,
        };
        Change {
            name: before.name.clone(),
            scope: before.scope.clone(),
            figure: figure.into(),
            unit,
            old,
            new,
            change: percent.filter(|percent| percent.is_finite()),
            origin,
            higher_is_better,
            gated,
            fails: gated && self.gate.threshold.is_some_and(is_worse),
        }
    }

    fn report_missing_values(&mut self) {
        let lost = self.diff.changes.iter().filter(|change| change.gated && change.new.is_none());
        let missing_in_new = lost.map(|change| change.figure.as_str()).collect();
        let sides = [("old", self.old, &self.missing_in_old), ("new", self.new, &missing_in_new)];
        for (which, document, figures) in sides {
            let Some(&first) = figures.first() else { continue };
            let problem = document.figures.get(first).and_then(FigureNote::problem);
            self.diff.problems.push(format!(
                "the {which} result lacks values of {}{}",
                Vec::from_iter(figures.iter().copied()).join(", "),
                problem.map_or(String::new(), |problem| format!(": {}", problem.cause))
            ));
        }
    }

    /// Reports the regions and figures that the gate names, and that the results do not have.
    fn report_unknown_names(&mut self) {
        for name in &self.gate.regions {
            if self.old.regions.iter().chain(&self.new.regions).all(|row| row.name != *name) {
                self.diff.problems.push(format!("neither result has a region {name:?}"));
            }
        }
        for name in &self.gate.figures {
            let gated = self.diff.changes.iter().filter(|it| it.gated).map(|it| it.figure.as_str());
            if !gated
                .chain(self.missing_in_old.iter().copied())
                .any(|it| it.eq_ignore_ascii_case(name))
            {
                let hint = eaves_text::nearest(name, self.old.figures.keys().map(String::as_str));
                self.diff
                    .problems
                    .push(format!("the old result has no value of {name:?} to compare with{hint}"));
            }
        }
    }

    fn finish(self) -> Diff {
        let Self { old, new, gate, mut diff, .. } = self;
        diff.problems.extend(completeness::problems(old, new, |name| gate.includes_region(name)));
        if gate.threshold.is_some() {
            let checks_nothing = gate.figures.is_empty() && !diff.changes.iter().any(|it| it.gated);
            if checks_nothing && diff.problems.is_empty() {
                diff.problems.push("the results share no exact FLOPs or bytes for the threshold; count FLOPS_DP or MEM_DP, or name a --figure".into());
            }
            diff.passes = diff.problems.is_empty() && !diff.changes.iter().any(|it| it.fails);
        }
        diff
    }
}

fn is_higher_better(figure: &str, unit: &str) -> bool {
    HIGHER_IS_BETTER.contains(&figure)
        || HIGHER_IS_BETTER_UNITS.iter().any(|end| unit.ends_with(end))
}

/// Whether the run tried to count a repeatable figure. Its machine may lack that cache, or the simulator.
fn was_counted(document: &Document, figure: &str) -> bool {
    let is_report = !document.has_counts_only();
    let source = document.figures.get(figure).and_then(|note| note.source.as_ref());
    let is_counted = |row: &Row| {
        matches!(row.origin(figure), Origin::Exact | Origin::Simulated | Origin::Estimated)
    };
    is_report && (figure.starts_with("flops") || document.simulation.is_some())
        || source.is_some_and(|source| {
            *source == stat::Source::Exact || *source == stat::Source::Windows
        })
        || document.regions.iter().any(is_counted)
}

/// Matches the rows of two results, in the order of the old one.
fn paired<'a>(old: &'a [Row], new: &'a [Row]) -> impl Iterator<Item = Pair<'a>> {
    let mut pairs: IndexMap<_, Pair<'a>> = IndexMap::new();
    for (is_old, rows) in [(true, old), (false, new)] {
        let mut seen: IndexMap<_, usize> = IndexMap::new();
        for row in rows {
            // Static functions may share a name, so the source file is part of the key. The module is
            // not, because a program may be renamed between the runs.
            let file = row.place.as_ref().and_then(|place| place.file.as_ref()?.rsplit('/').next());
            let key = (&row.name, &row.scope, file);
            let occurrence = *seen.entry(key).and_modify(|count| *count += 1).or_default();
            let pair = pairs.entry((key, occurrence)).or_default();
            *(if is_old { &mut pair.old } else { &mut pair.new }) = Some(row);
        }
    }
    pairs.into_values()
}
