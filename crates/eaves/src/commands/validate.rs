//! `eaves validate`: which of this machine's counts can be trusted.

use eaves_count::{Group, Library, Plan, Request, Source, pmu};
use eaves_result::Level;
use eaves_run::validate::{Choice, KERNELS, Row, Validation, Verdict, is_checkable};

use crate::UsageError;
use crate::arguments::group_names;
use crate::output::{OutputArgs, Report, Stream};
use crate::render::{Align, Cell, Look, NA, NumberStyle, Table, Tone, progress_bar};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eaves validate\n  eaves validate -g MEM --level MEM --all\n\nThe status is 1 if a figure is off."
)]
pub struct Args {
    /// The groups to check [default: all]
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// What to check [default: pmu where there are counters, else exact]
    #[arg(long, value_parser = ["pmu", "exact"], ignore_case = true)]
    source: Option<String>,
    /// The CPU to run on: the first of this expression
    #[arg(short = 'C', long, value_name = "EXPR", default_value = "N")]
    cpus: String,
    /// Only these kernels
    #[arg(long = "kernel", value_name = "KERNEL", value_delimiter = ',', value_parser = KERNELS, ignore_case = true)]
    kernels: Vec<String>,
    /// Only the sizes that fit these levels: L1, L2, L3, MEM
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',')]
    levels: Vec<Level>,
    /// List every kernel and size, and not only each figure's worst at each level
    #[arg(long)]
    all: bool,
    /// Be the process that is measured
    #[arg(long, hide = true)]
    cases: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(serde::Serialize)]
struct Validated {
    source: &'static str,
    cpu: u32,
    #[serde(serialize_with = "as_objects")]
    rows: Vec<Row>,
    /// Groups that no kernel has a known count for.
    unchecked: Vec<String>,
    /// Groups that the source cannot count here.
    unavailable: Vec<Unavailable>,
    warnings: Vec<String>,
    #[serde(skip)]
    lists_all: bool,
}

#[derive(serde::Serialize)]
struct Unavailable {
    groups: Vec<String>,
    cause: &'static str,
    remedy: &'static str,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(cases) = &args.cases {
        return Ok(eaves_run::validate::run_cases(cases).map(|()| 0)?);
    }
    let usage = |error: &dyn std::fmt::Display| UsageError(error.to_string());
    let output = args.output.open(Stream::Stdout)?;
    let cpu =
        eaves_topo::select(&args.cpus, &eaves_topo::Root::live()).map_err(|it| usage(&it))?.cpus[0];
    let host = eaves_bench::Host::here()?;
    let deepest = host.machine.caches.iter().map(|cache| cache.level).max().unwrap_or(0);
    let is_absent = |level: &Level| matches!(level, Level::Cache(number) if *number > deepest);
    // A script may name L3 along with others, for every machine.
    if let Some(level) = args.levels.first().filter(|_| args.levels.iter().all(is_absent)) {
        let known: String = (1..=deepest).map(|number| format!("L{number}, ")).collect();
        return Err(UsageError(format!(
            "this machine has no {level}\n  fix: choose from {known}MEM"
        ))
        .into());
    }
    let library = Library::new(&Library::directories());
    let names: Vec<&str> = match args.groups.is_empty() {
        true => library.names().collect(),
        false => group_names(&args.groups).collect(),
    };
    let groups: Vec<_> = names
        .iter()
        .map(|name| library.load(name))
        .collect::<Result<_, _>>()
        .map_err(|it| usage(&it))?;
    let (groups, unchecked): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_checkable);

    let plan = |groups: &[Group], source| {
        let cpus = Some([cpu].into_iter().collect());
        let request = Request {
            groups: groups.to_vec(),
            source: Some(source),
            markers: true,
            cpus,
            ..Request::default()
        };
        Plan::new(request, pmu::probe)
    };
    let basics = plan(&[Library::new(&[]).load("CPI")?], Source::Pmu)?;
    let no_counters = basics.choices.iter().find_map(|choice| choice.source.err());
    let is_chosen = args.source.is_some();
    let source = match args.source.map(|name| name.to_lowercase()).as_deref() {
        Some("exact") => Source::Exact,
        None if no_counters.is_some() => Source::Exact,
        _ => Source::Pmu,
    };
    let unchecked = unchecked.into_iter().map(|group| group.name).collect();
    let mut report = Validated {
        source: source.name(),
        cpu,
        rows: Vec::new(),
        unchecked,
        unavailable: Vec::new(),
        warnings: Vec::new(),
        lists_all: args.all,
    };
    let mut counted = Vec::new();
    for group in groups {
        let alone = plan(std::slice::from_ref(&group), source)?;
        let needed = alone
            .choices
            .iter()
            .filter(|it| group.needs(it.quantity) && it.source != Ok(Source::Os));
        match needed.map(|choice| choice.source).reduce(Result::or) {
            // Why there are no counters says more than that instrumentation lacks it.
            Some(Err(cause)) => {
                let without = no_counters.filter(|_| !is_chosen);
                report.add_unavailable(group.name, without.unwrap_or(cause));
            }
            _ => counted.push(group),
        }
    }

    let kernels = args.kernels.iter().map(|name| name.to_lowercase()).collect();
    let validation = Validation {
        host,
        cpu,
        choice: Choice { kernels, levels: args.levels },
        child: [std::env::current_exe()?.into(), "validate".into(), "--cases".into()].into(),
    };
    // Instrumentation counts any number of groups at once, where the PMU would multiplex them.
    let runs = counted.chunks(if source == Source::Exact { counted.len().max(1) } else { 1 });
    let progress = progress_bar("validating", runs.len());
    for groups in progress.wrap_iter(runs) {
        let plan = plan(groups, source)?;
        report.rows.extend(validation.run(&plan)?);
    }
    if !counted.is_empty() && report.rows.is_empty() {
        report.warnings.push("nothing was checked: this machine lacks those levels, or the groups have no known count there".into());
    }
    let order = |row: &Row| counted.iter().position(|group| group.name == row.group);
    report.rows.sort_by_key(order);
    output.write(&report)?;
    let has = |verdict| report.rows.iter().any(|row| row.verdict() == verdict);
    Ok((has(Verdict::Off) || !has(Verdict::Right)).into())
}

fn verdict_name(row: &Row) -> &'static str {
    match row.verdict() {
        Verdict::Right => "ok",
        Verdict::Off => "off",
        Verdict::Unavailable => "n/a",
    }
}

fn as_object(row: &Row) -> serde_json::Value {
    serde_json::json!({
        "group": row.group, "figure": row.figure, "unit": row.unit, "kernel": row.kernel, "level": row.level,
        "expected": row.expected, "measured": row.measured.ok(), "error": row.error, "tolerance": row.tolerance,
        "verdict": verdict_name(row), "origin": row.origin.name(),
        "cause": row.measured.err().map(|cause| &cause.cause), "caveats": row.caveats,
    })
}

fn as_objects<S: serde::Serializer>(rows: &[Row], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(rows.iter().map(as_object))
}

impl Validated {
    fn add_unavailable(&mut self, group: String, cause: &'static eaves_result::Problem) {
        match self.unavailable.iter_mut().find(|known| known.cause == cause.cause) {
            Some(known) => known.groups.push(group),
            None => self.unavailable.push(Unavailable {
                groups: vec![group],
                cause: &cause.cause,
                remedy: &cause.remedy,
            }),
        }
    }

    /// By figure, in the order of the rows.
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

    /// A figure that is right everywhere gets one line, and another its worst case at each level.
    fn shown<'a>(&self, rows: Vec<&'a Row>) -> Vec<&'a Row> {
        if self.lists_all {
            return rows;
        }
        // Among equals, a count that is not 0 says more.
        let badness = |row: &Row| {
            (
                row.verdict(),
                (row.error.unwrap_or(0.0).abs() * 1e4).round() as u64,
                row.expected != 0.0,
            )
        };
        let is_off = rows.iter().any(|row| row.verdict() == Verdict::Off);
        let levels = rows.chunk_by(|a, b| a.level == b.level || !is_off);
        levels
            .filter_map(|rows| rows.iter().copied().rev().max_by_key(|row| badness(row)))
            .collect()
    }

    fn group_text(&self, rows: &[Row], look: &Look) -> String {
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
            let tone = if row.verdict() == Verdict::Right { Tone::Good } else { Tone::Warning };
            let ending =
                [(tone, verdict_name(row).to_owned()), (Tone::Faint, row.origin.name().into())];
            table.toned_row(cells.map(|cell| (Tone::Plain, cell)).into_iter().chain(ending));
            let caveats = row
                .caveats
                .iter()
                .filter(|_| row.verdict() == Verdict::Off)
                .map(|it| ("caveat: ", it.as_str()));
            notes.extend(caveats.chain(row.measured.err().map(|cause| ("n/a: ", &*cause.cause))));
        }
        notes.sort_unstable();
        notes.dedup();
        let notes = notes
            .into_iter()
            .map(|(label, text)| look.paragraph(Tone::Warning, &format!("  {label}"), text));
        format!("\n{}\n{}", look.paint(Tone::Heading, &rows[0].group), table.render(look))
            + &notes.collect::<String>()
    }
}

impl Report for Validated {
    fn text(&self, look: &Look) -> String {
        let which = if self.lists_all { "" } else { "; each line is the worst of its cases" };
        let mut text = format!(
            "The {} source on CPU {}. Counts are for one iteration{which}.\n",
            self.source, self.cpu
        );
        text.extend(
            self.rows.chunk_by(|a, b| a.group == b.group).map(|rows| self.group_text(rows, look)),
        );
        text.push('\n');
        for Unavailable { groups, cause, remedy } in &self.unavailable {
            text +=
                &look.paragraph(Tone::Warning, "n/a: ", &format!("{}: {cause}", groups.join(", ")));
            text += &look.paragraph(Tone::Faint, "     fix: ", remedy);
        }
        if !self.unchecked.is_empty() {
            text += &look.paragraph(
                Tone::Faint,
                "unchecked: ",
                &format!("{}: no kernel has a known count", self.unchecked.join(", ")),
            );
        }
        text.extend(
            self.warnings.iter().map(|warning| look.paragraph(Tone::Warning, "warning: ", warning)),
        );
        let count = |verdict| self.rows.iter().filter(|row| row.verdict() == verdict).count();
        let mut off: Vec<_> = self
            .rows
            .iter()
            .filter(|row| row.verdict() == Verdict::Off)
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
        text + &look.paragraph(Tone::Plain, "", &(summary + &distrust))
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        const HEADER: [&str; 13] = [
            "group",
            "figure",
            "unit",
            "kernel",
            "level",
            "expected",
            "measured",
            "error",
            "tolerance",
            "verdict",
            "origin",
            "cause",
            "caveats",
        ];
        let cells = |object: serde_json::Value| {
            let cell = |key| match &object[key] {
                serde_json::Value::String(text) => Cell::text(text),
                serde_json::Value::Number(number) => Cell::number(number),
                serde_json::Value::Array(texts) if !texts.is_empty() => Cell::text(
                    texts.iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join("; "),
                ),
                _ => Cell::Empty,
            };
            HEADER.map(cell).to_vec()
        };
        let unavailable = self.unavailable.iter().flat_map(|it| {
            it.groups.iter().map(
                |group| serde_json::json!({"group": group, "verdict": "n/a", "cause": it.cause}),
            )
        });
        let rows = self.rows.iter().map(as_object).chain(unavailable).map(cells);
        [HEADER.map(Cell::text).to_vec()].into_iter().chain(rows).collect()
    }
}
