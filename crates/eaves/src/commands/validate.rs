//! `eaves validate`: its options, and its result as text and CSV.

use eaves_result::Level;
use eaves_run::validate::{
    self, CaseFilter, KERNELS, Request, Row, Source, Unavailable, Validation, Verdict,
};

use super::bench::progress::with_progress;
use super::bench::study::this_program;
use crate::mistakes::UsageError;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, NA, NumberStyle, Table, TextStyle, Tone, header};
use eaves_options::group_names;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eaves validate\n  eaves validate -g MEM --level MEM --all\n\nThe status is 1 if a figure is outside its tolerance."
)]
pub struct Args {
    /// The groups to check [default: all]
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// The source of counts to check [default: pmu where there are counters, else exact]
    #[arg(long, value_parser = ["pmu", "exact"], ignore_case = true)]
    source: Option<String>,
    /// Run on the first CPU of this expression
    #[arg(short = 'C', long, value_name = "EXPR", default_value = "N")]
    cpus: String,
    /// Only these kernels
    #[arg(long = "kernel", value_name = "KERNEL", value_delimiter = ',', value_parser = KERNELS, ignore_case = true)]
    kernels: Vec<String>,
    /// Only the sizes that fit these levels: L1, L2, L3, MEM
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',')]
    levels: Vec<Level>,
    /// List every kernel and size, instead of only each figure's worst case at each level
    #[arg(long)]
    all: bool,
    /// Run these cases as the child process that another eaves measures
    #[arg(long, hide = true)]
    cases: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Validated {
    #[serde(flatten)]
    result: Validation,
    #[serde(skip)]
    lists_all: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(cases) = &args.cases {
        return Ok(validate::run_cases(cases).map(|()| 0)?);
    }
    let output = args.output.open(Stream::Stdout)?;
    let source =
        |name: String| if name.eq_ignore_ascii_case("exact") { Source::Exact } else { Source::Pmu };
    let request = Request {
        groups: group_names(&args.groups).map(Into::into).collect(),
        source: args.source.map(source),
        cpus: args.cpus,
        filter: CaseFilter {
            kernels: args.kernels.iter().map(|name| name.to_lowercase()).collect(),
            levels: args.levels,
        },
        worker: this_program(&["validate", "--cases"])?,
    };
    let result =
        with_progress(|progress| validate::run(&request, progress)).map_err(|error| match error
            .downcast_ref()
        {
            Some(validate::Error::Request(mistake)) => UsageError(mistake.to_string()).into(),
            _ => error,
        })?;
    let report = Validated { result, lists_all: args.all };
    output.write(&report)?;
    Ok((!report.result.has_passed()).into())
}

impl Validated {
    /// Groups the rows by figure, in the order of first appearance.
    fn by_figure(rows: &[Row]) -> Vec<Vec<&Row>> {
        let mut figures: Vec<Vec<&Row>> = Vec::new();
        for row in rows {
            match figures.iter_mut().find(|known| known[0].figure == row.figure) {
                Some(known) => known.push(row),
                None => figures.push(vec![row]),
            }
        }
        figures
    }

    /// A figure that is right everywhere gets one line. Any other gets its worst case at each level.
    fn shown<'a>(&self, rows: Vec<&'a Row>) -> Vec<&'a Row> {
        if self.lists_all {
            return rows;
        }
        // Among cases with equal errors, one whose count is not 0 is more informative.
        let badness = |row: &Row| {
            (
                row.verdict,
                (row.error.unwrap_or(0.0).abs() * 1e4).round() as u64,
                row.expected != 0.0,
            )
        };
        let is_off = rows.iter().any(|row| row.verdict == Verdict::Off);
        let levels = rows.chunk_by(|a, b| a.level == b.level || !is_off);
        levels
            .filter_map(|rows| rows.iter().copied().rev().max_by_key(|row| badness(row)))
            .collect()
    }

    fn group_text(&self, rows: &[Row], text_style: &TextStyle) -> String {
        use Align::{Left, Right};
        let mut table = Table::new([Left, Left, Left, Right, Right, Right, Left, Left]);
        table.row(
            Tone::Faint,
            ["", "kernel", "level", "expected", "measured", "error", "", "origin"],
        );
        let mut notes = Vec::new();
        for row in Self::by_figure(rows).into_iter().flat_map(|rows| self.shown(rows)) {
            let style = NumberStyle::rounded("", row.expected.max(row.measured.unwrap_or(0.0)));
            let label = if row.unit.is_empty() {
                row.figure.clone()
            } else {
                format!("{} [{}]", row.figure, row.unit)
            };
            let measured = row.measured.map_or(NA.into(), |value| style.format(value));
            let error = row.error.map_or(String::new(), |error| format!("{:+.2}%", 100.0 * error));
            let cells = [
                label,
                row.kernel.clone(),
                row.level.to_string(),
                style.format(row.expected),
                measured,
                error,
            ];
            let tone = if row.verdict == Verdict::Right { Tone::Good } else { Tone::Warning };
            let ending =
                [(tone, row.verdict.name().to_owned()), (Tone::Faint, row.origin.name().into())];
            table.toned_row(cells.map(|cell| (Tone::Plain, cell)).into_iter().chain(ending));
            let caveats = row
                .caveats
                .iter()
                .filter(|_| row.verdict == Verdict::Off)
                .map(|it| ("caveat: ", it.as_str()));
            notes.extend(caveats.chain(row.cause.map(|cause| ("n/a: ", cause))));
        }
        notes.sort_unstable();
        notes.dedup();
        let notes = notes
            .into_iter()
            .map(|(label, text)| text_style.paragraph(Tone::Warning, &format!("  {label}"), text));
        format!(
            "\n{}\n{}",
            text_style.paint(Tone::Heading, &rows[0].group),
            table.render(text_style)
        ) + &notes.collect::<String>()
    }
}

impl Report for Validated {
    fn text(&self, text_style: &TextStyle) -> String {
        let Validation { source, cpu, rows, unchecked, unavailable, warnings } = &self.result;
        let which = if self.lists_all { "" } else { "; each line is the worst of its cases" };
        let mut text = format!(
            "The {} source on CPU {cpu}. Counts are for one iteration{which}.\n",
            source.name()
        );
        text.extend(
            rows.chunk_by(|a, b| a.group == b.group).map(|rows| self.group_text(rows, text_style)),
        );
        text.push('\n');
        for Unavailable { groups, problem } in unavailable {
            let cause = format!("{}: {}", groups.join(", "), problem.cause);
            text += &text_style.paragraph(Tone::Warning, "n/a: ", &cause);
            text += &text_style.remedy(5, &problem.remedy);
        }
        if !unchecked.is_empty() {
            text += &text_style.paragraph(
                Tone::Faint,
                "unchecked: ",
                &format!("{}: no benchmark kernel has a known count", unchecked.join(", ")),
            );
        }
        text.extend(
            warnings
                .iter()
                .map(|warning| text_style.paragraph(Tone::Warning, "warning: ", warning)),
        );
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
        let mut off: Vec<_> = rows
            .iter()
            .filter(|row| row.verdict == Verdict::Off)
            .map(|row| row.figure.as_str())
            .collect();
        off.sort_unstable();
        off.dedup();
        let summary = format!(
            "{} checks ok, {} off, {} n/a",
            count(Verdict::Right),
            count(Verdict::Off),
            count(Verdict::Unavailable)
        );
        let distrust = if off.is_empty() {
            String::new()
        } else {
            format!(". Do not trust: {}", off.join(", "))
        };
        text + &text_style.paragraph(Tone::Plain, "", &(summary + &distrust))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        // Numbers are written as in the JSON, so a whole one keeps its ".0".
        let number = |value: Option<f64>| {
            value.and_then(serde_json::Number::from_f64).map_or(Cell::Empty, Cell::number)
        };
        let measured = self.result.rows.iter().map(|row| {
            let case = [&row.group, &row.figure, &row.unit, &row.kernel, &row.level.to_string()];
            let figures = [Some(row.expected), row.measured, row.error, Some(row.tolerance)];
            let caveats = (!row.caveats.is_empty()).then(|| row.caveats.join("; "));
            let ending =
                [Some(row.verdict.name()), Some(row.origin.name()), row.cause, caveats.as_deref()];
            let ending = ending.map(|text| text.map_or(Cell::Empty, Cell::text));
            [&case.map(Cell::text)[..], &figures.map(number), &ending].concat()
        });
        let unavailable =
            self.result.unavailable.iter().flat_map(|Unavailable { groups, problem }| {
                groups.iter().map(|group| {
                    let verdict = Cell::text(Verdict::Unavailable.name());
                    let ending = [verdict, Cell::Empty, Cell::text(&*problem.cause), Cell::Empty];
                    [&[Cell::text(group)][..], &[const { Cell::Empty }; 8], &ending].concat()
                })
            });
        let names = "group figure unit kernel level expected measured error tolerance verdict origin cause caveats";
        [header(names)].into_iter().chain(measured).chain(unavailable).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<Validation>("validate", "eaves validate");
}
