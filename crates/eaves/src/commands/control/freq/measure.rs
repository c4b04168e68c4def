//! `eaves freq --measure`: reports the real clock under load.

use std::cell::OnceCell;

use eaves_run::control::freq::{self, MeasuredClocks};
use eaves_topo::IdSet;

use super::super::text::{amount, heading};
use crate::commands::bench::study::describe_disturbances;
use crate::output::{Output, Report};
use crate::render::machine::cpu_list;
use crate::render::{Align, Cell, Table, TextStyle, Tone, header, progress_bar};

pub fn run(cpus: Option<&IdSet>, output: Output) -> anyhow::Result<u8> {
    let bar = OnceCell::new();
    let measured = freq::measure(cpus, &|done, total| {
        bar.get_or_init(|| progress_bar("clock under load", total)).set_position(done as u64);
    })?;
    drop(bar);
    output.write(&measured).map(|()| 0)
}

impl Report for MeasuredClocks {
    fn text(&self, text_style: &TextStyle) -> String {
        let mut table = Table::new([Align::Left, Align::Right, Align::Right, Align::Left]);
        table.row(Tone::Heading, ["load", "cores", "clock", "origin"]);
        for point in &self.points {
            let origin =
                ["measured".into(), describe_disturbances(&point.quality.disturbed)].join(", ");
            table.row(
                Tone::Plain,
                [
                    &point.isa.to_string(),
                    &point.cores.to_string(),
                    &amount(Some(point.hertz), "Hz"),
                    origin.trim_end_matches(", "),
                ],
            );
        }
        let title = format!(
            "The clock of CPU {}, timed by a chain of one-cycle additions",
            cpu_list(&self.cpus.iter().copied().collect())
        );
        heading(text_style, &title) + &table.render(text_style)
    }

    fn csv(&self) -> Vec<Vec<Cell>> {
        let rows = self.points.iter().map(|point| {
            vec![
                Cell::text(point.isa.to_string()),
                Cell::number(point.cores),
                Cell::number(point.hertz),
                Cell::text(describe_disturbances(&point.quality.disturbed)),
            ]
        });
        [header("isa cores hertz disturbed")].into_iter().chain(rows).collect()
    }
}

#[test]
fn the_schema_is_current() {
    crate::output::schema::check::<MeasuredClocks>("freq-measure", "eaves freq --measure");
}
