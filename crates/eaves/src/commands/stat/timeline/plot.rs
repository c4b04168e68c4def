//! The timeline as a plot. It is redrawn after each interval on a terminal, and otherwise drawn
//! once at the end.

use std::collections::{BTreeMap, VecDeque};

use eaves_count::{Column, Region};
use eaves_result::{Figure, Origin, Problem};

use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::{TextStyle, printable};

/// Older intervals scroll out of the plot.
const MAX_POINTS: usize = 2000;

pub struct Plot {
    figures: Vec<PlottedFigure>,
    lines_drawn: usize,
}

struct PlottedFigure {
    column: usize,
    name: &'static str,
    unit: &'static str,
    origin: Option<Origin>,
    /// The time and the value of each point, by socket. The sum has the key `None`, and so comes
    /// first.
    points: BTreeMap<Option<u32>, VecDeque<(f64, f64)>>,
}

impl Plot {
    pub fn new(columns: &[Column], names: &[String]) -> anyhow::Result<Self> {
        let named = |name: &String| {
            columns
                .iter()
                .position(|column| column.name.eq_ignore_ascii_case(name.trim()))
                .ok_or_else(|| {
                    let known: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
                    Problem::new(
                        format!("there is no figure {name:?} to plot"),
                        format!("choose from {}", known.join(", ")),
                    )
                })
        };
        let mut chosen: Vec<_> = names.iter().map(named).collect::<Result<_, _>>()?;
        if chosen.is_empty() {
            chosen.push(default_column(columns));
        }
        let plotted = |column: usize| PlottedFigure {
            column,
            name: printable(&columns[column].name).leak(),
            unit: printable(&columns[column].unit).leak(),
            origin: None,
            points: BTreeMap::new(),
        };
        Ok(Self { figures: chosen.into_iter().map(plotted).collect(), lines_drawn: 0 })
    }

    pub fn add(&mut self, time: f64, interval: &Region, text_style: &TextStyle) -> String {
        let sockets = interval.domains.iter().filter(|_| interval.domains.len() > 1);
        for (socket, figures) in
            sockets.map(|it| (Some(it.socket), &it.figures)).chain([(None, &interval.total)])
        {
            for plotted in &mut self.figures {
                let Figure::Known { value, origin, .. } = figures[plotted.column] else { continue };
                plotted.origin = plotted.origin.max(Some(origin));
                let points = plotted.points.entry(socket).or_default();
                points.drain(..(points.len() + 1).saturating_sub(MAX_POINTS));
                points.push_back((time, value));
            }
        }
        if !text_style.is_terminal {
            return String::new();
        }
        let text = self.draw(text_style);
        match std::mem::replace(&mut self.lines_drawn, text.lines().count()) {
            0 => text,
            // This moves the cursor to the top of the previous plot, and clears the screen from
            // there.
            lines => format!("\x1b[{lines}F\x1b[J{text}"),
        }
    }

    pub fn finish(&self, text_style: &TextStyle) -> String {
        if text_style.is_terminal { String::new() } else { self.draw(text_style) }
    }

    fn draw(&self, text_style: &TextStyle) -> String {
        let chart = |plotted: &PlottedFigure| {
            let Some(origin) = plotted.origin else { return format!("{}: n/a\n", plotted.name) };
            let series = plotted.points.iter().map(|(socket, points)| Series {
                name: socket.map_or("sum".into(), |socket| format!("socket {socket}")),
                points: points.iter().copied().collect(),
            });
            let lines = Lines {
                x: Axis::Linear("time", "s"),
                y: Axis::Linear(plotted.name, plotted.unit),
                series: series.collect(),
                marks: Vec::new(),
            };
            Chart {
                title: format!("{} ({})", plotted.name, origin.name()),
                kind: Kind::Lines(lines),
            }
            .text(text_style)
        };
        self.figures.iter().map(chart).collect()
    }
}

/// The column to plot by default: the first available rate, or else the first metric, or else the
/// first quantity.
fn default_column(columns: &[Column]) -> usize {
    let rank = |column: &Column| {
        let is_rate = column.unit.ends_with("/s") || column.unit == "W";
        (!column.is_planned, !column.shown, column.formula.is_none(), !is_rate)
    };
    (Column::SECONDS + 1..columns.len())
        .min_by_key(|&index| rank(&columns[index]))
        .unwrap_or(Column::SECONDS)
}
