//! Draws the ECM model as stacked bars, in text or SVG. Each term has a row, and starts where the
//! previous one ends unless it overlaps.

use eaves_ecm::{Component, Contribution, Ecm};
use eaves_model::format::amount;
use eaves_model::report::ModelReport;

use super::words::notation;
use crate::render::chart::{Canvas, PALETTE};
use crate::render::svg::{self, Anchor, at, size};
use crate::render::{Align, Table, TextStyle, Tone};

struct Bar {
    name: String,
    start: f64,
    cycles: f64,
    overlaps: bool,
}

fn bars(ecm: &Ecm) -> Vec<Bar> {
    let (mut bars, mut reached) = (Vec::new(), 0.0);
    for Contribution { component, cycles, overlaps } in ecm.contributions() {
        bars.push(Bar {
            name: match component {
                Component::Execution => "execution".into(),
                Component::Loads => "loads".into(),
                Component::Transfer(link) => link.to_string(),
            },
            start: if overlaps { 0.0 } else { reached },
            cycles,
            overlaps,
        });
        reached += if overlaps { 0.0 } else { cycles };
    }
    bars
}

pub fn text(ecm: &Ecm, text_style: &TextStyle) -> String {
    let columns = text_style.width.saturating_sub(30).clamp(10, 60) as f64;
    let column = |cycles: f64| (cycles / ecm.cycles * columns).round() as usize;
    let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
    for Bar { name, start, cycles, overlaps } in bars(ecm) {
        let length = (column(start + cycles) - column(start)).max((cycles > 0.0).into());
        let bar = " ".repeat(column(start) * length.min(1))
            + &if overlaps { "░" } else { "█" }.repeat(length);
        table.row(Tone::Plain, [name, amount(cycles), bar]);
    }
    table.row(Tone::Heading, ["total".into(), amount(ecm.cycles), "─".repeat(columns as usize)]);
    table.render(text_style)
}

pub fn svg(report: &ModelReport) -> String {
    const LEFT: f64 = 110.0;
    const RIGHT: f64 = 730.0;
    let [blue, _, _, _, orange, ..] = PALETTE;
    let mut canvas = Canvas::default();
    for predicted in &report.loops {
        canvas.title(&predicted.title());
        let summary = predicted.ecm.as_ref().map_or("ECM: n/a".into(), |ecm| {
            let (iterations, machine) = (predicted.unit_iterations, &report.machine.name);
            format!("{} cycles for {iterations} iterations on {machine}", notation(ecm))
        });
        canvas.text(at(24.0, canvas.bottom + 6.0), Anchor::Start, &summary);
        canvas.bottom += 22.0;
        let Some(ecm) = &predicted.ecm else { continue };
        let top = canvas.bottom;
        for Bar { name, start, cycles, overlaps } in bars(ecm) {
            let [offset, width] =
                [start, cycles].map(|cycles| cycles / ecm.cycles * (RIGHT - LEFT));
            let (x, y) = (LEFT + offset, canvas.bottom);
            canvas.text(at(LEFT - 10.0, y + 15.0), Anchor::End, &name);
            canvas.bar(at(x, y), size(width, 20.0), if overlaps { orange } else { blue });
            canvas.text(at(x + width + 6.0, y + 15.0), Anchor::Start, &amount(cycles));
            canvas.bottom += 26.0;
        }
        let bottom = canvas.bottom;
        let frame = [at(LEFT, top), at(LEFT, bottom), at(RIGHT, bottom), at(RIGHT, top)];
        canvas.add(svg::polyline("frame", &frame));
        let total = format!("{} cycles in total", amount(ecm.cycles));
        canvas.add(svg::text("bold", at(RIGHT, bottom + 18.0), Anchor::End, &total));
        let legend = "Blue times add up; orange ones overlap with them.";
        canvas.text(at(LEFT, bottom + 18.0), Anchor::Start, legend);
        canvas.bottom += 34.0;
    }
    canvas.into_file("ECM model")
}
