//! The report and the chart of `eaves power --sweep`.

use std::collections::BTreeMap;

use eaves_control::sweep::SweepPoint;
use eaves_run::control::sweep::{SweepReport, clock_text};
use eaves_text::counted;

use super::super::text::{amount, heading, unavailable_text};
use crate::commands::bench::study::charts_and_warnings;
use crate::output::Report;
use crate::render::chart::{Axis, Chart, Kind, Lines, Series};
use crate::render::{Align, Cell, Table, TextStyle, Tone, header, optional};

pub fn charts(report: &SweepReport) -> Vec<Chart> {
    let mut lines: BTreeMap<Option<u64>, Series> = BTreeMap::new();
    for point in &report.points {
        let line = lines
            .entry(point.hertz)
            .or_insert(Series { name: clock_text(point.hertz), points: Vec::new() });
        line.points.push((1.0 / point.seconds, point.joules()));
    }
    let lines = Lines {
        x: Axis::Linear("performance", "runs/s"),
        y: Axis::Linear("energy", "J"),
        series: lines.into_values().collect(),
        marks: Vec::new(),
    };
    vec![Chart {
        title: "Energy against performance; the core count rises along each line".into(),
        kind: Kind::Lines(lines),
    }]
}

impl Report for SweepReport {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table = Table::new([Align::Right; 6]);
        table.row(Tone::Heading, ["clock", "cores", "time", "energy", "power", "energy × delay"]);
        for point in &self.points {
            let figures = [
                (point.seconds, "s"),
                (point.joules(), "J"),
                (point.joules() / point.seconds, "W"),
                (point.energy_delay(), "Js"),
            ];
            table.row(
                Tone::Plain,
                [clock_text(point.hertz), point.cores.to_string()]
                    .into_iter()
                    .chain(figures.map(|(value, unit)| amount(Some(value), unit))),
            );
        }
        let mut winners = Table::new([Align::Left, Align::Left, Align::Right, Align::Right]);
        for (name, index) in [
            ("least energy", self.least_energy),
            ("least energy × delay", self.least_energy_delay),
            ("fastest", self.fastest),
        ] {
            let Some(point) = index.map(|index| &self.points[index]) else { continue };
            let setting =
                format!("{} at {}", counted(point.cores, "core"), clock_text(point.hertz));
            winners.row(
                Tone::Good,
                [
                    name,
                    &setting,
                    &amount(Some(point.joules()), "J"),
                    &amount(Some(point.seconds), "s"),
                ],
            );
        }
        let fit = self.fit.as_ref().map_or(String::new(), |fit| {
            let alpha = if fit.is_alpha_fitted {
                ""
            } else {
                "; the program scales too well to fit alpha"
            };
            let title = format!(
                "Parameters for a machine file, fitted to the package's power with an error of {:.1}%{alpha}",
                100.0 * fit.error
            );
            format!("\n{}{}", heading(text_style, &title), fit.power.to_toml())
        });
        let what = if self.points.iter().all(|point| point.dram_joules.is_some()) {
            "package and DRAM"
        } else {
            "package"
        };
        let title =
            heading(text_style, &format!("Measured energy of socket {}'s {what}", self.socket));
        [
            title,
            table.render(text_style),
            charts_and_warnings(&charts(self), &self.warnings, text_style),
            "\n".into(),
            winners.render(text_style),
            fit,
            unavailable_text(&self.unavailable, text_style),
        ]
        .concat()
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let row = |point: &SweepPoint| {
            let figures = [
                Some(point.cores as f64),
                Some(point.seconds),
                Some(point.package_joules),
                point.dram_joules,
            ];
            [optional(point.hertz)].into_iter().chain(figures.map(optional)).collect()
        };
        [header("hertz cores seconds package_joules dram_joules")]
            .into_iter()
            .chain(self.points.iter().map(row))
            .collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<crate::output::schema::MaybeRanked<SweepReport>>(
        "power-sweep",
        "eaves power --sweep",
    );
}
