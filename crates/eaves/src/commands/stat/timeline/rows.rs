//! The text form of a timeline: a line for each interval.

use eaves_count::{Column, Region, Scope};
use eaves_result::{Figure, Origin, Problem};

use crate::commands::stat::tables::is_count;
use crate::render::{NA, NumberStyle, TextStyle, Tone, printable};

const MIN_WIDTH: usize = 15;
const LINES_PER_HEADER: usize = 40;

pub struct Rows {
    shown: Vec<ShownColumn>,
    lines: usize,
    /// The causes that have been printed already.
    explained: Vec<&'static Problem>,
}

struct ShownColumn {
    index: usize,
    name: String,
    unit: String,
    is_count: bool,
}

impl Rows {
    pub fn new(columns: &[Column]) -> Self {
        let shown =
            columns.iter().enumerate().skip(Column::SECONDS + 1).filter(|(_, column)| column.shown);
        let of_column = |(index, column): (usize, &Column)| ShownColumn {
            index,
            name: printable(&column.name),
            unit: printable(&column.unit),
            is_count: is_count(column),
        };
        Self { shown: shown.map(of_column).collect(), lines: 0, explained: Vec::new() }
    }

    fn line(
        &self,
        time: &str,
        owner: &str,
        cells: impl Iterator<Item = String>,
        origin: &str,
    ) -> String {
        let widths = self.shown.iter().map(|column| column.name.chars().count().max(MIN_WIDTH));
        let cells: String =
            cells.zip(widths).map(|(cell, width)| format!("  {cell:>width$}")).collect();
        format!("{time:>10}  {owner:<10}{cells}  {origin}")
    }

    pub fn add(
        &mut self,
        time: f64,
        interval: &Region,
        lists_threads: bool,
        text_style: &TextStyle,
    ) -> String {
        let threads = interval.threads.iter().filter(|_| lists_threads).map(|thread| match thread
            .cpu
        {
            Some(cpu) if interval.scope == Scope::Cpus => (format!("cpu {cpu}"), &thread.figures),
            _ => (format!("thread {}", thread.number), &thread.figures),
        });
        let sockets = interval.domains.iter().filter(|_| interval.domains.len() > 1);
        let sockets = sockets.map(|domain| (format!("socket {}", domain.socket), &domain.figures));
        let mut text = String::new();
        for (owner, figures) in threads.chain(sockets).chain([("sum".into(), &interval.total)]) {
            if self.lines == 0
                || text_style.is_terminal && self.lines.is_multiple_of(LINES_PER_HEADER)
            {
                let names = self.shown.iter().map(|column| column.name.clone());
                text += &(text_style
                    .paint(Tone::Faint, &self.line("time [s]", "", names, "origin"))
                    + "\n");
            }
            let cells = self.shown.iter().map(|ShownColumn { index, unit, is_count, .. }| {
                match figures[*index] {
                    Figure::Unavailable(cause) => if cause.is_elsewhere() { "" } else { NA }.into(),
                    Figure::Known { value, .. } if *is_count => {
                        NumberStyle::whole(unit).format(value.round())
                    }
                    Figure::Known { value, .. } => {
                        NumberStyle::with_unit(unit, value).trim_end().into()
                    }
                }
            });
            let origins = self.shown.iter().map(|column| figures[column.index].origin());
            let weakest = origins.filter(|&origin| origin != Origin::Unavailable).max();
            text += &self.line(
                &format!("{time:.3}"),
                &owner,
                cells,
                weakest.unwrap_or(Origin::Unavailable).name(),
            );
            text.push('\n');
            self.lines += 1;
        }
        text + &self.new_causes(interval, text_style)
    }

    /// Prints each cause the first time that it occurs. The final report will not have it if only
    /// the intervals lack the figure.
    fn new_causes(&mut self, interval: &Region, text_style: &TextStyle) -> String {
        let cause_of = |column: &ShownColumn| interval.total[column.index].cause();
        let mut text = String::new();
        for cause in self.shown.iter().filter_map(cause_of) {
            if cause.is_harmless() || self.explained.contains(&cause) {
                continue;
            }
            self.explained.push(cause);
            let affected = self.shown.iter().filter(|column| cause_of(column) == Some(cause));
            let names: Vec<&str> = affected.map(|column| column.name.as_str()).collect();
            let note = format!("n/a: {}: {}; {}", names.join(", "), cause.cause, cause.remedy);
            text += &(text_style.paint(Tone::Warning, &note) + "\n");
        }
        text
    }
}
