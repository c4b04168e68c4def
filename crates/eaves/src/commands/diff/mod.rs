//! `eaves diff`: compares two saved results, and can fail a CI job.

mod comparison;
mod markdown;

use std::path::PathBuf;

use eaves_report::diff::{Change, Gate};
use eaves_result::Problem;
use eaves_run::report::CompareError;
use eaves_text::ValueError;

use self::comparison::{Comparison, cells};
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, Table, TextStyle, Tone, printable};
use crate::same_file::refuse_same_file;

/// The exit status if a result fails the threshold. The statuses 1 and 2 mean that eaves itself failed.
const FAILS: u8 = 3;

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

fn table(changes: Vec<&Change>, text_style: &TextStyle) -> String {
    use Align::{Left, Right};
    let mut table = Table::new([Left, Left, Right, Right, Right, Left, Left]);
    table.row(Tone::Faint, ["", "", "old", "new", "change", "origin", ""]);
    for (change, cells) in cells(changes) {
        table.row(if change.fails { Tone::Warning } else { Tone::Plain }, cells);
    }
    table.render(text_style)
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
