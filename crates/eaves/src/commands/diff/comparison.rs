//! The result of `eaves diff`, and what its forms of text show of it.

use eaves_report::Scope;
use eaves_report::diff::{Change, Diff};

use crate::render::{NA, NumberStyle};

/// The figures that are shown in addition to those that the threshold applies to.
const ALWAYS_SHOWN: [&str; 2] = ["calls", "seconds"];
/// The functions that changed most in these figures are shown.
const FUNCTION_FIGURES: [&str; 4] = ["flops", "l1_bytes", "l2_bytes", "mem_bytes"];
const MAX_FUNCTIONS: usize = 3;

/// The comparison of two saved results.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Comparison {
    /// The name of the old result's file.
    pub old: String,
    /// The name of the new result's file.
    pub new: String,
    #[serde(flatten)]
    pub diff: Diff,
    #[serde(skip)]
    pub shows_all: bool,
    #[serde(skip)]
    pub is_markdown: bool,
}

impl Comparison {
    pub fn shown_regions(&self) -> Vec<&Change> {
        let none_gated = !self.diff.changes.iter().any(|it| it.gated);
        let is_shown = |it: &&Change| {
            self.shows_all || none_gated || it.gated || ALWAYS_SHOWN.contains(&&it.figure[..])
        };
        self.diff.changes.iter().filter(|it| it.scope != Scope::Function).filter(is_shown).collect()
    }

    /// The warnings and problems, each with its label.
    pub fn notes(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let label = if self.diff.threshold.is_some() { "FAILS: " } else { "warning: " };
        let problems = self.diff.problems.iter().map(move |it| (label, it));
        self.diff.warnings.iter().map(|it| ("warning: ", it)).chain(problems)
    }

    /// Says how the results stand against the threshold, if there is one.
    pub fn outcome(&self) -> Option<String> {
        let threshold = self.diff.threshold?;
        let count =
            |test: fn(&Change) -> bool| self.diff.changes.iter().filter(|it| test(it)).count();
        Some(match [count(|it| it.fails && it.new.is_some()), count(|it| it.gated)] {
            [0, _] if !self.diff.passes => "the results cannot be compared".into(),
            [worse, all] => format!("{worse} of {all} figures are worse by more than {threshold}%"),
        })
    }

    /// For each figure, the functions in which it changed most, and by over 1% of its total.
    pub fn most_changed_functions(&self) -> Vec<&Change> {
        let functions = || self.diff.changes.iter().filter(|it| it.scope == Scope::Function);
        if self.shows_all {
            return functions().collect();
        }
        let size = |it: &Change| it.old.zip(it.new).map_or(0.0, |(old, new)| (new - old).abs());
        let largest = |figure: &&str| {
            let all: f64 =
                functions().filter(|it| it.figure == *figure).filter_map(|it| it.old).sum();
            let mut changed: Vec<_> =
                functions().filter(|it| it.figure == *figure && size(it) > all / 100.0).collect();
            changed.sort_by(|a, b| size(b).total_cmp(&size(a)));
            changed.into_iter().take(MAX_FUNCTIONS)
        };
        let mut changes: Vec<_> = FUNCTION_FIGURES.iter().flat_map(largest).collect();
        changes.sort_by_key(|it| &it.name);
        changes
    }
}

/// Formats each change as its name, figure, old and new value, change, origin and remark.
pub fn cells(changes: Vec<&Change>) -> Vec<(&Change, [String; 7])> {
    let (mut rows, mut last) = (Vec::new(), None);
    for change in changes {
        let largest = change.old.into_iter().chain(change.new).map(f64::abs).fold(0.0, f64::max);
        let is_count = change.old.into_iter().chain(change.new).all(|it| it.fract() == 0.0)
            && change.unit != "s";
        let style = if is_count {
            NumberStyle::whole(&change.unit)
        } else {
            NumberStyle::rounded(&change.unit, largest)
        };
        let [old, new] =
            [change.old, change.new].map(|it| it.map_or(NA.into(), |value| style.format(value)));
        let percent = match (change.change, change.old.zip(change.new)) {
            (Some(0.0), _) => "same".into(),
            (Some(percent), _) if percent.abs() < 0.005 => {
                format!("{percent:+.*}%", -percent.abs().log10().floor() as usize)
            }
            (Some(percent), _) => format!("{percent:+.2}%"),
            (None, Some(_)) => "from 0".into(),
            (None, None) => NA.into(),
        };
        let is_first =
            last.replace((&change.name, &change.scope)) != Some((&change.name, &change.scope));
        let unit = if style.unit.is_empty() { String::new() } else { format!(" [{}]", style.unit) };
        rows.push((
            change,
            [
                if is_first { change.name.chars().take(48).collect() } else { String::new() },
                format!("{}{unit}", change.figure),
                old,
                new,
                percent,
                change.origin.name().into(),
                match (change.fails, change.gated && change.higher_is_better) {
                    (true, false) => "FAILS",
                    (true, true) => "FAILS, as higher is better",
                    (false, true) => "higher is better",
                    (false, false) => "",
                }
                .into(),
            ],
        ));
    }
    rows
}
