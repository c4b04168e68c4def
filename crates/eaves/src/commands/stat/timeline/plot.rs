//! The timeline as a plot, drawn over and over on a terminal, and else once at the end.

use std::collections::{BTreeMap, VecDeque};

use eaves_count::{Column, Region};
use eaves_result::{Figure, Origin};

use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::{Look, printable};

/// Older intervals scroll out of the plot.
const MOST_POINTS: usize = 2000;

pub struct Plot {
    figures: Vec<Plotted>,
    lines_drawn: usize,
}

struct Plotted {
    column: usize,
    name: &'static str,
    unit: &'static str,
    origin: Option<Origin>,
    /// By socket, with the sum first.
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
                    anyhow::anyhow!(
                        "there is no figure {name:?} to plot\n  fix: choose from {}",
                        known.join(", ")
                    )
                })
        };
        let mut chosen: Vec<_> = names.iter().map(named).collect::<Result<_, _>>()?;
        if chosen.is_empty() {
            chosen.push(headline(columns));
        }
        let plotted = |column: usize| Plotted {
            column,
            name: printable(&columns[column].name).leak(),
            unit: printable(&columns[column].unit).leak(),
            origin: None,
            points: BTreeMap::new(),
        };
        Ok(Self { figures: chosen.into_iter().map(plotted).collect(), lines_drawn: 0 })
    }

    pub fn add(&mut self, time: f64, interval: &Region, look: &Look) -> String {
        let sockets = interval.domains.iter().filter(|_| interval.domains.len() > 1);
        for (socket, figures) in
            sockets.map(|it| (Some(it.socket), &it.figures)).chain([(None, &interval.total)])
        {
            for plotted in &mut self.figures {
                let Figure::Known { value, origin, .. } = figures[plotted.column] else { continue };
                plotted.origin = plotted.origin.max(Some(origin));
                let points = plotted.points.entry(socket).or_default();
                points.drain(..(points.len() + 1).saturating_sub(MOST_POINTS));
                points.push_back((time, value));
            }
        }
        if !look.is_terminal {
            return String::new();
        }
        let text = self.draw(look);
        match std::mem::replace(&mut self.lines_drawn, text.lines().count()) {
            0 => text,
            // Up to where the last one began, and clear from there.
            lines => format!("\x1b[{lines}F\x1b[J{text}"),
        }
    }

    pub fn finish(&self, look: &Look) -> String {
        if look.is_terminal { String::new() } else { self.draw(look) }
    }

    fn draw(&self, look: &Look) -> String {
        let chart = |plotted: &Plotted| {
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
            .text(look)
        };
        self.figures.iter().map(chart).collect()
    }
}

/// The first rate that can be had, or else the first metric, or else the first quantity.
fn headline(columns: &[Column]) -> usize {
    let rank = |column: &Column| {
        let is_rate = column.unit.ends_with("/s") || column.unit == "W";
        (!column.is_planned, !column.shown, column.formula.is_none(), !is_rate)
    };
    (2..columns.len()).min_by_key(|&index| rank(&columns[index])).unwrap_or(1)
}
