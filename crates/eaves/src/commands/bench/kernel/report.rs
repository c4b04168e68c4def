//! The result of `eaves bench KERNEL` as CSV, and its connection to the text and the charts.

use eaves_bench::Quality;
use eaves_bench::throughput::Rates;
use eaves_run::bench::kernel::{KernelResult, Measurement};

use crate::commands::bench::study::{Study, describe_disturbances};
use crate::output::Report;
use crate::render::chart::Chart;
use crate::render::{Cell, TextStyle, header, optional};

impl Study for KernelResult {
    fn charts(&self) -> Vec<Chart> {
        vec![super::chart::chart(self)]
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Report for KernelResult {
    fn text(&self, text_style: &TextStyle) -> String {
        super::text::render(self, text_style)
    }

    /// Each measurement has a row for its total. If it has several workgroups, their rows come first.
    fn csv(&self) -> Vec<Vec<Cell>> {
        let mut rows = vec![header(
            "kernel isa precision non_temporal mode group level bytes threads bytes_per_second flops_per_second \
             traffic_bytes_per_second best_bytes_per_second mean_bytes_per_second cycles_per_line clock_hertz \
             spread samples disturbed",
        )];
        for Measurement { throughput: point, mode, .. } in &self.points {
            let line = |group: Cell, level: Option<_>, rates: &Rates, quality: &Quality| {
                let words = [
                    &point.kernel,
                    &point.isa.to_string(),
                    &point.precision.to_string(),
                    &point.non_temporal.to_string(),
                    mode.name(),
                ];
                let figures = [
                    rates.bytes as f64,
                    rates.threads as f64,
                    rates.bytes_per_second,
                    rates.flops_per_second,
                    rates.traffic_bytes_per_second,
                    rates.best_bytes_per_second,
                    rates.mean_bytes_per_second,
                    rates.cycles_per_line,
                    rates.clock_hertz,
                ];
                let place = [
                    group,
                    level.map_or(Cell::Empty, |level: eaves_result::Level| {
                        Cell::text(level.to_string())
                    }),
                ];
                let trust = [
                    optional(quality.spread),
                    Cell::number(quality.samples),
                    Cell::text(describe_disturbances(&quality.disturbed)),
                ];
                [&words.map(Cell::text)[..], &place, &figures.map(Cell::number), &trust].concat()
            };
            for (number, group) in
                point.groups.iter().enumerate().filter(|_| point.groups.len() > 1)
            {
                rows.push(line(Cell::number(number), group.level, &group.rates, &group.quality));
            }
            rows.push(line(Cell::text("total"), point.level, &point.rates, &point.quality));
        }
        rows
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<KernelResult>("bench", "eaves bench KERNEL");
}
