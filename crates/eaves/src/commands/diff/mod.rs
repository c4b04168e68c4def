//! `eaves diff`: compares two saved results, and can fail a CI job.

mod markdown;

use std::path::PathBuf;

use eaves_report::Scope;
use eaves_report::diff::{Change, Diff, Gate};
use eaves_result::Problem;
use eaves_run::report::CompareError;
use eaves_text::ValueError;

use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, NA, NumberStyle, Table, TextStyle, Tone, printable};
use crate::same_file::refuse_same_file;

/// The exit status if a result fails the threshold. The statuses 1 and 2 mean that eaves itself failed.
const FAILS: u8 = 3;
/// The figures that are shown in addition to those that the threshold applies to.
const ALWAYS_SHOWN: [&str; 2] = ["calls", "seconds"];
/// The functions that changed most in these figures are shown.
const FUNCTION_FIGURES: [&str; 4] = ["flops", "l1_bytes", "l2_bytes", "mem_bytes"];
const MAX_FUNCTIONS: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "The status is 3 if the new result fails the threshold.\n\n\
    Example:\n  eaves diff --threshold 2% main.json branch.json")]
pub struct Args {
    /// A JSON result of `eaves report` or `eaves stat`
    old: PathBuf,
    /// The result to compare it with
    new: PathBuf,
    /// Fail if a region's figure is worse by more than this, such as 2%
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_hyphen_values = true)]
    threshold: Option<f64>,
    /// The figures that may fail [default: FLOPs and bytes that are exact or simulated]
    #[arg(long = "figure", value_name = "NAME", value_delimiter = ',')]
    figures: Vec<String>,
    /// As --figure, for a metric of your own for which a higher value is better
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    higher: Vec<String>,
    /// Compare only this region; may be repeated
    #[arg(long = "region", value_name = "NAME")]
    regions: Vec<String>,
    /// Show every figure and every function
    #[arg(long)]
    all: bool,
    /// Write Markdown, as for a pull request; so does a file whose name ends in .md
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    markdown: bool,
    #[command(flatten)]
    output: OutputArgs,
}

fn percent(text: &str) -> Result<f64, ValueError> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number
        .filter(|it| it.is_finite() && *it >= 0.0)
        .ok_or_else(|| ValueError::new("expected a percentage that is not negative, such as 2.5%"))
}

/// The comparison of two saved results.
#[derive(serde::Serialize, schemars::JsonSchema)]
struct Comparison {
    /// The name of the old result's file.
    old: String,
    /// The name of the new result's file.
    new: String,
    #[serde(flatten)]
    diff: Diff,
    #[serde(skip)]
    shows_all: bool,
    #[serde(skip)]
    is_markdown: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    for input in [&args.old, &args.new] {
        refuse_same_file([Some(input.clone()), args.output.path(Stream::Stdout)?])?;
    }
    if args.output.html_path().is_some() {
        let problem = Problem::new(
            "a comparison has no web page",
            "write text, or a file that ends in .json, .csv or .md",
        );
        return Err(crate::mistakes::UsageError::from(problem).into());
    }
    let output = args.output.open(Stream::Stdout)?;
    let is_markdown = args.markdown
        || args
            .output
            .path(Stream::Stdout)?
            .is_some_and(|it| it.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")));
    let trimmed = |names: &[String]| names.iter().map(|name| name.trim().to_owned()).collect();
    let (figures, higher) =
        (trimmed(&[&args.figures[..], &args.higher].concat()), trimmed(&args.higher));
    let gate = Gate { threshold: args.threshold, figures, higher, regions: args.regions };
    let diff = match eaves_run::report::compare(&args.old, &args.new, &gate) {
        Err(CompareError::Usage(problem)) => {
            return Err(crate::mistakes::UsageError::from(problem).into());
        }
        diff => diff?,
    };
    let [old, new] = [args.old, args.new].map(|path| path.display().to_string());
    let comparison = Comparison { old, new, diff, shows_all: args.all, is_markdown };
    output.write_or_drop(&comparison)?;
    Ok(if comparison.diff.passes { 0 } else { FAILS })
}

/// Formats each change as its name, figure, old and new value, change, origin and remark.
fn cells(changes: Vec<&Change>) -> Vec<(&Change, [String; 7])> {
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

fn table(changes: Vec<&Change>, text_style: &TextStyle) -> String {
    use Align::{Left, Right};
    let mut table = Table::new([Left, Left, Right, Right, Right, Left, Left]);
    table.row(Tone::Faint, ["", "", "old", "new", "change", "origin", ""]);
    for (change, cells) in cells(changes) {
        table.row(if change.fails { Tone::Warning } else { Tone::Plain }, cells);
    }
    table.render(text_style)
}

impl Comparison {
    fn shown_regions(&self) -> Vec<&Change> {
        let none_gated = !self.diff.changes.iter().any(|it| it.gated);
        let is_shown = |it: &&Change| {
            self.shows_all || none_gated || it.gated || ALWAYS_SHOWN.contains(&&it.figure[..])
        };
        self.diff.changes.iter().filter(|it| it.scope != Scope::Function).filter(is_shown).collect()
    }

    /// The warnings and problems, each with its label.
    fn notes(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let label = if self.diff.threshold.is_some() { "FAILS: " } else { "warning: " };
        let problems = self.diff.problems.iter().map(move |it| (label, it));
        self.diff.warnings.iter().map(|it| ("warning: ", it)).chain(problems)
    }

    /// Says how the results stand against the threshold, if there is one.
    fn outcome(&self) -> Option<String> {
        let threshold = self.diff.threshold?;
        let count =
            |test: fn(&Change) -> bool| self.diff.changes.iter().filter(|it| test(it)).count();
        Some(match [count(|it| it.fails && it.new.is_some()), count(|it| it.gated)] {
            [0, _] if !self.diff.passes => "the results cannot be compared".into(),
            [worse, all] => format!("{worse} of {all} figures are worse by more than {threshold}%"),
        })
    }

    /// For each figure, the functions in which it changed most, and by over 1% of its total.
    fn most_changed_functions(&self) -> Vec<&Change> {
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

impl Report for Comparison {
    fn text(&self, text_style: &TextStyle) -> String {
        if self.is_markdown {
            return markdown::of(self);
        }
        let heading = |text: &str| text_style.paint(Tone::Heading, &printable(text)) + "\n";
        let mut text = heading(&format!("Regions, from {} to {}", self.old, self.new))
            + &table(self.shown_regions(), text_style);
        let functions = self.most_changed_functions();
        if !functions.is_empty() {
            text += &format!("\n{}{}", heading("Functions"), table(functions, text_style));
        }
        text.extend(
            self.notes().map(|(label, note)| text_style.paragraph(Tone::Warning, label, note)),
        );
        if let Some(outcome) = self.outcome() {
            let (tone, label) = if self.diff.passes {
                (Tone::Good, "passes: ")
            } else {
                (Tone::Warning, "fails: ")
            };
            text += &format!("\n{}", text_style.paragraph(tone, label, &outcome));
        }
        text
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let header = [
            "name",
            "scope",
            "figure",
            "unit",
            "old",
            "new",
            "change",
            "origin",
            "higher_is_better",
            "gated",
            "fails",
            "cause",
        ];
        let row = |it: &Change| {
            let texts = [&it.name, it.scope.name(), &it.figure, &it.unit].map(Cell::text);
            let numbers =
                [it.old, it.new, it.change].map(|value| value.map_or(Cell::Empty, Cell::number));
            let rest = [
                Cell::text(it.origin.name()),
                Cell::number(it.higher_is_better),
                Cell::number(it.gated),
                Cell::number(it.fails),
                Cell::Empty,
            ];
            [&texts[..], &numbers, &rest].concat()
        };
        let note = |kind: &'static str| {
            move |text: &String| {
                let cell = |column| match column {
                    "figure" => Cell::text(kind),
                    "cause" => Cell::text(text),
                    _ => Cell::Empty,
                };
                header.map(cell).to_vec()
            }
        };
        let notes = self
            .diff
            .problems
            .iter()
            .map(note("(problem)"))
            .chain(self.diff.warnings.iter().map(note("(warning)")));
        [header.map(Cell::text).to_vec()]
            .into_iter()
            .chain(self.diff.changes.iter().map(row))
            .chain(notes)
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Comparison>("diff", "eaves diff");
}
