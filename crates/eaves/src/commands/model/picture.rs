//! Draws the ECM model as stacked bars, in text or SVG. Each term has a row, and starts where the
//! previous one ends unless it overlaps.

use std::fmt::Write;

use eaves_model::ecm::{Component, Contribution, Ecm};
use eaves_model::format::amount;
use eaves_model::report::ModelReport;

use super::words::notation;
use crate::render::{Align, Look, Table, Tone, xml_text};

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

pub fn text(ecm: &Ecm, look: &Look) -> String {
    let columns = look.width.saturating_sub(30).clamp(10, 60) as f64;
    let column = |cycles: f64| (cycles / ecm.cycles * columns).round() as usize;
    let mut table = Table::new([Align::Left, Align::Right, Align::Left]);
    for Bar { name, start, cycles, overlaps } in bars(ecm) {
        let length = (column(start + cycles) - column(start)).max((cycles > 0.0).into());
        let bar = " ".repeat(column(start) * length.min(1))
            + &if overlaps { "░" } else { "█" }.repeat(length);
        table.row(Tone::Plain, [name, amount(cycles), bar]);
    }
    table.row(Tone::Heading, ["total".into(), amount(ecm.cycles), "─".repeat(columns as usize)]);
    table.render(look)
}

pub fn svg(report: &ModelReport) -> String {
    const LEFT: f64 = 110.0;
    const SPAN: f64 = 620.0;
    const ROW: f64 = 26.0;
    let (mut body, mut y) = (String::new(), 0.0);
    let mut add = |element: String| _ = writeln!(body, "{element}");
    let label = |x: f64, y: f64, more: &str, text: &str| {
        format!(r#"<text x="{x:.1}" y="{y:.1}" {more}>{}</text>"#, xml_text(text))
    };
    for predicted in &report.loops {
        add(label(24.0, y + 30.0, r#"font-weight="bold" font-size="14""#, &predicted.title()));
        let Some(ecm) = &predicted.ecm else {
            add(label(24.0, y + 52.0, "", "ECM: n/a"));
            y += 70.0;
            continue;
        };
        add(label(
            24.0,
            y + 50.0,
            "",
            &format!(
                "{} cycles for {} iterations on {}",
                notation(ecm),
                predicted.unit_iterations,
                report.machine.name
            ),
        ));
        let top = y + 66.0;
        y = top;
        for Bar { name, start, cycles, overlaps } in bars(ecm) {
            let [x, width] = [start, cycles].map(|cycles| cycles / ecm.cycles * SPAN);
            add(label(LEFT - 10.0, y + 15.0, r#"text-anchor="end""#, &name));
            add(format!(
                r#"<rect x="{:.1}" y="{y:.1}" width="{width:.1}" height="20" fill="{}"/>"#,
                LEFT + x,
                if overlaps { "#e69f00" } else { "#0072b2" }
            ));
            add(label(LEFT + x + width + 6.0, y + 15.0, "", &amount(cycles)));
            y += ROW;
        }
        add(format!(
            r##"<path d="M{LEFT} {top}V{y}h{SPAN}V{top}" fill="none" stroke="#7a8494"/>"##
        ));
        add(label(
            LEFT + SPAN,
            y + 18.0,
            r#"text-anchor="end" font-weight="bold""#,
            &format!("{} cycles in total", amount(ecm.cycles)),
        ));
        add(label(LEFT, y + 18.0, "", "Blue times add up; orange ones overlap with them."));
        y += 34.0;
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"820\" height=\"{y}\" viewBox=\"0 0 820 {y}\" role=\"img\" \
         font-family=\"DejaVu Sans,Helvetica,Arial,sans-serif\" font-size=\"12\" fill=\"#1c2430\">\n\
         <title>ECM model</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}
