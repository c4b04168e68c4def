//! Lays out one region's figures as tables that fit the terminal's width.

use eaves_count::{ACTIVE_SECONDS, Column, Domain, Region, Scope, Spread, Thread};
use eaves_result::{Figure, Origin, Problem};

use super::statistic::Statistic;
use crate::render::{Align, NA, NumberStyle, Table, TextStyle, Tone, plus_minus, printable};

/// A region with more threads shows only its summary, or with `--per-thread` a line for each
/// thread.
const MAX_THREAD_COLUMNS: usize = 16;

type Cells = Vec<(Tone, String)>;

pub struct RegionText<'a> {
    region: &'a Region,
    text_style: &'a TextStyle,
    rows: Vec<Row>,
}

/// The row of a quantity or a metric.
struct Row {
    column: usize,
    label: String,
    style: NumberStyle,
    origin: Origin,
    /// The relative error of an estimate.
    error: Option<f64>,
    spread: Option<Spread>,
}

/// What a column of the table shows.
#[derive(Clone, Copy)]
enum Heading<'a> {
    Thread(&'a Thread),
    Socket(&'a Domain),
    Sum,
    Statistic(Statistic),
}

impl Row {
    fn cell(&self, figure: Figure) -> (Tone, String) {
        match figure.value() {
            None if figure.cause().is_some_and(Problem::is_elsewhere) => {
                (Tone::Plain, String::new())
            }
            None => (Tone::Warning, NA.into()),
            Some(value) => {
                (if value == 0.0 { Tone::Faint } else { Tone::Plain }, self.style.format(value))
            }
        }
    }
}

fn headings(texts: impl IntoIterator<Item = impl Into<String>>) -> Cells {
    texts.into_iter().map(|text| (Tone::Faint, text.into())).collect()
}

/// Whether the threads were in the region at such different times that `active_seconds` needs a
/// row. `active` is its column.
pub fn is_out_of_step(region: &Region, active: usize) -> bool {
    crate::render::is_out_of_step(
        region.total[Column::SECONDS].value(),
        region.total[active].value(),
    )
}

/// Whether the column is a plain count, which is written with every digit.
pub fn is_count(column: &Column) -> bool {
    column.formula.is_none() && !matches!(column.unit.as_str(), "s" | "J")
}

fn cpu_of(thread: &Thread) -> String {
    thread.cpu.map_or(NA.into(), |cpu| cpu.to_string())
}

impl<'a> RegionText<'a> {
    pub fn new(columns: &[Column], region: &'a Region, text_style: &'a TextStyle) -> Self {
        let is_shown = |&(index, column): &(usize, &Column)| {
            column.shown
                && (index != Column::CALLS
                    || matches!(region.scope, Scope::Thread | Scope::Process))
                || column.name == ACTIVE_SECONDS && is_out_of_step(region, index)
        };
        let row = |(index, column): (usize, &Column)| {
            let figures = region.figures(index);
            let style = match is_count(column) {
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
            Row {
                column: index,
                label,
                style,
                origin: region.origin(index),
                error: region.error(index).filter(|_| region.total[index].value() != Some(0.0)),
                spread: region.spread(index),
            }
        };
        let mut rows: Vec<_> = columns.iter().enumerate().filter(is_shown).map(row).collect();
        // `active_seconds` comes directly after `seconds`.
        rows.sort_by_key(|row| {
            row.column > Column::SECONDS && columns[row.column].name != ACTIVE_SECONDS
        });
        Self { region, text_style, rows }
    }

    pub fn render(&self, per_thread: bool) -> String {
        let threads = self.region.threads.len();
        let name = match self.region.scope {
            Scope::Program => "Whole program".into(),
            Scope::Cpus => "By CPU".into(),
            Scope::Thread => format!("Region {}", printable(&self.region.name)),
            Scope::Process => format!("Process-wide region {}", printable(&self.region.name)),
        };
        let rows = if self.region.scope == Scope::Cpus { "CPUs" } else { "threads" };
        let count = if threads > 1 { format!(" ({threads} {rows})") } else { String::new() };
        let heading = format!("\n{}{count}\n", self.text_style.paint(Tone::Heading, &name));

        let [min, max, mean] = Statistic::ALL.map(Heading::Statistic);
        let summary = match threads {
            1 if !self.rows.iter().any(|row| self.has_own_total(row)) => &[][..],
            0 | 1 => &[Heading::Sum],
            _ => &[Heading::Sum, min, max, mean],
        };
        let sockets: Vec<_> = self.region.domains.iter().map(Heading::Socket).collect();
        let summary = &[&sockets, summary].concat()[..];
        let fitted = |columns: &[Heading<'_>]| self.in_parts(columns, |part| self.table(part));
        if threads > MAX_THREAD_COLUMNS {
            let detail =
                if per_thread { format!("\n{}", self.thread_lists()) } else { self.extremes() };
            return heading + &fitted(summary) + &detail;
        }
        let own: Vec<_> = self.region.threads.iter().map(Heading::Thread).collect();
        heading + &fitted(&[&own, summary].concat())
    }

    /// Splits the columns into as few tables as fit the width.
    fn in_parts<T>(&self, mut rest: &[T], table: impl Fn(&[T]) -> Table) -> String {
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let fits = |&count: &usize| table(&rest[..count]).width() <= self.text_style.width;
            let (part, later) =
                rest.split_at((2..=rest.len()).take_while(fits).last().unwrap_or(1));
            parts.push(table(part).render(self.text_style));
            rest = later;
        }
        parts.join("\n")
    }

    fn table(&self, columns: &[Heading<'_>]) -> Table {
        let numbers = std::iter::repeat_n(Align::Right, columns.len());
        let mut table = Table::new([Align::Left].into_iter().chain(numbers).chain([Align::Left]));
        let titles = columns.iter().map(|column| match *column {
            Heading::Thread(cpu) if self.region.scope == Scope::Cpus => {
                [format!("cpu {}", cpu_of(cpu)), String::new()]
            }
            Heading::Socket(domain) => [format!("socket {}", domain.socket), String::new()],
            Heading::Thread(thread) => {
                [format!("thread {}", thread.number), format!("cpu {}", cpu_of(thread))]
            }
            Heading::Sum => ["sum".into(), String::new()],
            Heading::Statistic(statistic) => [statistic.name().into(), String::new()],
        });
        let (names, cpus): (Vec<_>, Vec<_>) = titles.map(<(String, String)>::from).unzip();
        table
            .toned_row(headings([String::new()].into_iter().chain(names).chain(["origin".into()])));
        if cpus.iter().any(|cpu| !cpu.is_empty()) {
            table.toned_row(headings([String::new()].into_iter().chain(cpus)));
        }
        for row in &self.rows {
            let figures = columns.iter().filter_map(|column| match *column {
                Heading::Thread(thread) => Some(thread.figures[row.column]),
                Heading::Socket(domain) => Some(domain.figures[row.column]),
                Heading::Sum => Some(self.region.total[row.column]),
                Heading::Statistic(statistic) => Some(statistic.of(row.spread?)),
            });
            let origin = (
                if row.origin <= Origin::Measured { Tone::Faint } else { Tone::Warning },
                row.error.map_or(row.origin.name().into(), |error| {
                    format!("{} {}", row.origin.name(), plus_minus(error))
                }),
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

    /// Whether the total of a region with one thread needs its own column, because it is clearly
    /// larger or only one of the two is available.
    fn has_own_total(&self, row: &Row) -> bool {
        match (
            self.region.threads[0].figures[row.column].value(),
            self.region.total[row.column].value(),
        ) {
            (Some(own), Some(total)) => total > 1.1 * own && total - own > 5.0,
            (own, total) => own.is_some() != total.is_some(),
        }
    }

    /// Lists one thread on each line, in as many tables as the width demands. Figures that are zero
    /// for every thread are left out.
    fn thread_lists(&self) -> String {
        let threads = &self.region.threads;
        let list = |rows: &[&Row]| {
            let skipped = usize::from(self.region.scope == Scope::Cpus);
            let mut table = Table::new(vec![Align::Right; 2 - skipped + rows.len()]);
            table.toned_row(headings(
                ["thread", "cpu"]
                    .into_iter()
                    .skip(skipped)
                    .chain(rows.iter().map(|row| row.label.as_str())),
            ));
            for thread in threads {
                let figures = rows.iter().map(|row| row.cell(thread.figures[row.column]));
                table.toned_row(
                    headings([thread.number.to_string(), cpu_of(thread)])
                        .into_iter()
                        .skip(skipped)
                        .chain(figures),
                );
            }
            table
        };
        let is_nonzero = |row: &&Row| {
            threads
                .iter()
                .any(|thread| thread.figures[row.column].value().is_some_and(|value| value != 0.0))
        };
        let rows: Vec<_> = self.rows.iter().filter(is_nonzero).collect();
        self.in_parts(&rows, list)
    }

    /// Names the slowest and the fastest thread, in place of a list of all.
    fn extremes(&self) -> String {
        if self.region.scope == Scope::Cpus {
            return format!(
                "  {}\n",
                self.text_style.paint(Tone::Faint, "--per-thread lists each CPU")
            );
        }
        let timed = || {
            self.region
                .threads
                .iter()
                .filter_map(|thread| Some((thread.figures[Column::SECONDS].value()?, thread)))
        };
        let by_time = |(a, _): &(f64, &Thread), (b, _): &(f64, &Thread)| a.total_cmp(b);
        let name = |found: Option<(f64, &Thread)>| {
            found.map_or(NA.into(), |(_, thread)| {
                format!("thread {} on cpu {}", thread.number, cpu_of(thread))
            })
        };
        let line = format!(
            "longest: {}; shortest: {}; --per-thread lists all",
            name(timed().max_by(by_time)),
            name(timed().min_by(by_time))
        );
        format!("  {}\n", self.text_style.paint(Tone::Faint, &line))
    }
}
