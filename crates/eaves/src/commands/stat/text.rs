//! The text form of `eaves stat`: a table per region, and then what the reader should know.

use eaves_count::{Cause, Column, Figure, Measurement, Origin, Region, Scope, Thread};
use eaves_launch::Exit;

use super::Counted;
use crate::render::{Align, Look, NumberStyle, Table, Tone, printable};

/// Without `--per-thread`, a region with more threads than this gets only its summary.
const MOST_THREADS_LISTED: usize = 16;

type Cells = Vec<(Tone, String)>;

pub fn report(counted: &Counted, look: &Look) -> String {
    let measurement = &counted.measurement;
    let ending = match measurement.exit {
        Exit::Code(code) => format!("exit status {code}"),
        Exit::Signal(signal) => format!("killed by signal {signal}"),
    };
    let title = format!("{} of `{}`", counted.groups.join(", "), counted.command.join(" "));
    let mut text = format!("\n{}: {ending}\n", look.paint(Tone::Heading, &printable(&title)));
    for region in &measurement.regions {
        text += &RegionText::new(&measurement.columns, region, look).render(counted.per_thread);
    }
    let notes = notes(counted, look);
    if notes.is_empty() { text } else { text + "\n" + &notes }
}

struct RegionText<'a> {
    region: &'a Region,
    look: &'a Look,
    rows: Vec<Row>,
}

/// A quantity or metric that is shown.
struct Row {
    column: usize,
    label: String,
    style: NumberStyle,
}

impl Row {
    fn cell(&self, figure: Figure) -> (Tone, String) {
        match figure.value() {
            None => (Tone::Warning, "n/a".into()),
            Some(value) => {
                (if value == 0.0 { Tone::Faint } else { Tone::Plain }, self.style.format(value))
            }
        }
    }
}

fn headings(texts: impl IntoIterator<Item = impl Into<String>>) -> Cells {
    texts.into_iter().map(|text| (Tone::Faint, text.into())).collect()
}

fn cpu_of(thread: &Thread) -> String {
    thread.cpu.map_or("n/a".into(), |cpu| cpu.to_string())
}

impl<'a> RegionText<'a> {
    fn new(columns: &[Column], region: &'a Region, look: &'a Look) -> Self {
        let is_shown = |&(index, column): &(usize, &Column)| {
            column.shown && (index != 0 || region.scope != Scope::Program)
        };
        let row = |(index, column): (usize, &Column)| {
            let figures = region
                .threads
                .iter()
                .map(|thread| thread.figures[index])
                .chain([region.total[index]]);
            let style = match column.formula.is_none() && column.unit != "s" {
                true => NumberStyle::whole(&column.unit),
                false => NumberStyle::rounded(
                    &column.unit,
                    figures.filter_map(Figure::value).map(f64::abs).fold(0.0, f64::max),
                ),
            };
            let label = match style.unit.as_str() {
                "" | "FLOP" => column.name.clone(),
                unit => format!("{} [{unit}]", column.name),
            };
            Row { column: index, label, style }
        };
        Self { region, look, rows: columns.iter().enumerate().filter(is_shown).map(row).collect() }
    }

    fn render(&self, per_thread: bool) -> String {
        let threads = self.region.threads.len();
        let name = match self.region.scope {
            Scope::Program => "Whole program".into(),
            Scope::Thread => format!("Region {}", printable(&self.region.name)),
            Scope::Process => format!("Process-wide region {}", printable(&self.region.name)),
        };
        let count = if threads > 1 { format!(" ({threads} threads)") } else { String::new() };
        let heading = format!("\n{}{count}\n", self.look.paint(Tone::Heading, &name));

        // A column takes at least this much, which spares building a hopeless table.
        let wide = (threads * "  thread 0".len() < self.look.width).then(|| self.table(true));
        match wide {
            Some(table) if threads <= 1 || table.width() <= self.look.width => {
                heading + &table.render(self.look)
            }
            _ if per_thread || threads <= MOST_THREADS_LISTED => {
                heading + &self.table(false).render(self.look) + &self.thread_lists()
            }
            _ => heading + &self.table(false).render(self.look) + &self.extremes(),
        }
    }

    fn table(&self, with_threads: bool) -> Table {
        let threads = if with_threads { &self.region.threads[..] } else { &[] };
        let summary: &[&str] = match self.region.threads.len() {
            1 if !self.rows.iter().any(|row| self.has_own_total(row)) => &[],
            0 | 1 => &["sum"],
            _ => &["sum", "min", "max", "mean"],
        };
        let numbers = std::iter::repeat_n(Align::Right, threads.len() + summary.len());
        let mut table = Table::new([Align::Left].into_iter().chain(numbers).chain([Align::Left]));
        let names = threads.iter().map(|thread| format!("thread {}", thread.number));
        let titles = names.chain(summary.iter().map(|&name| name.into())).chain(["origin".into()]);
        table.toned_row(headings([String::new()].into_iter().chain(titles)));
        if !threads.is_empty() {
            table.toned_row(headings(
                [String::new()]
                    .into_iter()
                    .chain(threads.iter().map(|thread| format!("cpu {}", cpu_of(thread)))),
            ));
        }
        for row in &self.rows {
            let summaries = [self.region.total[row.column]]
                .into_iter()
                .chain(self.region.spread(row.column).into_iter().flatten());
            let figures = threads
                .iter()
                .map(|thread| thread.figures[row.column])
                .chain(summaries.take(summary.len()));
            let origin = self.region.origin(row.column);
            let origin = (
                if origin <= Origin::Measured { Tone::Faint } else { Tone::Warning },
                origin.name().to_owned(),
            );
            table.toned_row(
                [(Tone::Plain, row.label.clone())]
                    .into_iter()
                    .chain(figures.map(|figure| row.cell(figure)))
                    .chain([origin]),
            );
        }
        table
    }

    /// Whether the whole run has clearly more, or less certain, than its only thread.
    fn has_own_total(&self, row: &Row) -> bool {
        match (
            self.region.threads[0].figures[row.column].value(),
            self.region.total[row.column].value(),
        ) {
            (Some(own), Some(total)) => total > 1.1 * own && total - own > 5.0,
            (own, total) => own.is_some() != total.is_some(),
        }
    }

    /// A line per thread, in as many tables as the width demands. Rows of zeros are left out.
    fn thread_lists(&self) -> String {
        let threads = &self.region.threads;
        let list = |rows: &[&Row]| {
            let mut table = Table::new(vec![Align::Right; 2 + rows.len()]);
            table.toned_row(headings(
                ["thread", "cpu"].into_iter().chain(rows.iter().map(|row| row.label.as_str())),
            ));
            for thread in threads {
                let figures = rows.iter().map(|row| row.cell(thread.figures[row.column]));
                table.toned_row(
                    headings([thread.number.to_string(), cpu_of(thread)])
                        .into_iter()
                        .chain(figures),
                );
            }
            table
        };
        let says_something = |row: &&Row| {
            threads
                .iter()
                .any(|thread| thread.figures[row.column].value().is_some_and(|value| value != 0.0))
        };
        let rows: Vec<_> = self.rows.iter().filter(says_something).collect();
        let (mut rest, mut text) = (&rows[..], String::new());
        while !rest.is_empty() {
            let fitting = (2..=rest.len())
                .take_while(|&count| list(&rest[..count]).width() <= self.look.width)
                .last()
                .unwrap_or(1);
            text += &format!("\n{}", list(&rest[..fitting]).render(self.look));
            rest = &rest[fitting..];
        }
        text
    }

    fn extremes(&self) -> String {
        let timed = || {
            self.region
                .threads
                .iter()
                .filter_map(|thread| Some((thread.figures[1].value()?, thread)))
        };
        let by_time = |a: &(f64, &Thread), b: &(f64, &Thread)| a.0.total_cmp(&b.0);
        let name = |found: Option<(f64, &Thread)>| {
            found.map_or("n/a".into(), |(_, thread)| {
                format!("thread {} on cpu {}", thread.number, cpu_of(thread))
            })
        };
        let line = format!(
            "longest: {}; shortest: {}; --per-thread lists all",
            name(timed().max_by(by_time)),
            name(timed().min_by(by_time))
        );
        format!("  {}\n", self.look.paint(Tone::Faint, &line))
    }
}

fn notes(counted: &Counted, look: &Look) -> String {
    let measurement = &counted.measurement;
    let shown =
        || (0..measurement.columns.len()).filter(|&column| measurement.columns[column].shown);
    let has = |origin| {
        measurement
            .regions
            .iter()
            .any(|region| shown().any(|column| region.origin(column) == origin))
    };
    let mut text = String::new();
    let mut note = |applies: bool, tone, label, message: &str| {
        if applies {
            text += &look.paragraph(tone, label, message);
        }
    };
    let sums = measurement.regions.iter().any(|region| region.threads.len() > 1);
    note(
        sums,
        Tone::Faint,
        "sum: ",
        "seconds are the slowest thread's, and metrics come from the summed counts",
    );
    let perturbed = "taken under instrumentation, which slows the program; --replay adds a native run for true times";
    note(has(Origin::Perturbed), Tone::Warning, "perturbed: ", perturbed);
    note(
        measurement.runs > 1,
        Tone::Faint,
        "replay: ",
        "times are from a native run, and exact counts from a second, instrumented one",
    );
    if let Some(share) = shown().filter_map(|column| measurement.share(column)).reduce(f32::min) {
        let message = format!(
            "extrapolated from as little as {:.1}% of the time, because counters were shared",
            100.0 * share
        );
        note(true, Tone::Warning, "scaled: ", &message);
    }
    for (cause, names) in causes(measurement, shown()) {
        note(true, Tone::Warning, "n/a: ", &format!("{}: {}", names.join(", "), cause.cause));
        note(!cause.is_harmless(), Tone::Faint, "     fix: ", &cause.remedy);
    }
    measurement.warnings.iter().for_each(|warning| note(true, Tone::Warning, "warning: ", warning));
    let uninstrumented = !counted.chose_groups && !has(Origin::Perturbed) && measurement.runs == 1;
    note(
        uninstrumented,
        Tone::Faint,
        "more: ",
        "-g FLOPS_DP counts floating-point work; `eaves list groups` shows the rest",
    );
    text
}

/// Each cause once, with the figures that it affects.
fn causes(
    measurement: &Measurement,
    columns: impl Iterator<Item = usize>,
) -> Vec<(&'static Cause, Vec<&str>)> {
    let mut causes: Vec<(&Cause, Vec<&str>)> = Vec::new();
    for column in columns {
        for cause in measurement.causes(column) {
            let name = measurement.columns[column].name.as_str();
            match causes.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, names)) => names.push(name),
                None => causes.push((cause, vec![name])),
            }
        }
    }
    causes
}
