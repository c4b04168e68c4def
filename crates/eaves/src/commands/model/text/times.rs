//! Renders the sections on in-core time, ECM, scaling, Roofline and energy.

use eaves_ecm::Ecm;
use eaves_model::format::amount;
use eaves_model::report::{ModelReport, OptionalField, Prediction, Speed};
use eaves_text::counted;

use super::super::picture;
use super::super::view::View;
use super::super::words::notation;
use super::heading::heading;
use crate::render::{Align::*, NA, NumberStyle, Table, TextStyle, Tone, printable};

/// The number of the busiest ports that are listed.
const SHOWN_PORTS: usize = 6;

fn missing(predicted: &Prediction, field: OptionalField) -> String {
    format!("{NA}: {}", predicted.unavailable.get(&field).map_or("", String::as_str))
}

pub fn speed_cells(speed: Speed) -> [String; 3] {
    let flops = if speed.flops_per_second > 0.0 {
        NumberStyle::with_unit("FLOP/s", speed.flops_per_second)
    } else {
        String::new()
    };
    [
        format!("{} cy", amount(speed.cycles)),
        NumberStyle::with_unit("It/s", speed.iterations_per_second),
        flops,
    ]
}

pub fn all(predicted: &Prediction, view: &View, text_style: &TextStyle) -> String {
    let report = &view.report;
    let mut text = in_core(predicted, view.shows_assembly, text_style);
    text += &match &predicted.ecm {
        Some(it) => {
            ecm(predicted, it, report, text_style) + &scaling(predicted, report, text_style)
        }
        None => heading(text_style, "ECM", &missing(predicted, OptionalField::Ecm)),
    };
    text += &roofline(predicted, text_style);
    if predicted.energy.is_some() || view.shows_energy && predicted.ecm.is_some() {
        text += &energy(predicted, text_style);
    }
    if let Some((speed, sentence)) = predicted.prediction.zip(predicted.bottleneck.as_ref()) {
        let figures: Vec<String> =
            speed_cells(speed).into_iter().filter(|it| !it.is_empty()).collect();
        let (cores, time) =
            (counted(predicted.cores as usize, "core"), NumberStyle::with_unit("s", speed.seconds));
        text += &heading(
            text_style,
            "Prediction",
            &format!("on {cores}: {}, {time} a run. {sentence}", figures.join(", ")),
        );
    }
    text
}

pub fn in_core(predicted: &Prediction, shows_assembly: bool, text_style: &TextStyle) -> String {
    let Some(it) = &predicted.in_core else {
        return heading(text_style, "In-core", &missing(predicted, OptionalField::InCore));
    };
    let mut text = heading(
        text_style,
        "In-core",
        &format!(
            "{} cy overlapping and {} cy of loads, from {}",
            amount(it.overlap),
            amount(it.non_overlap),
            it.method
        ),
    );
    let mut ports: Vec<_> = it.ports.iter().collect();
    ports.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    let busiest: Vec<String> = ports
        .iter()
        .take(SHOWN_PORTS)
        .map(|port| format!("{} {}", port.name, amount(port.cycles)))
        .collect();
    if let Some(dependency) = it.dependency {
        text += &text_style.paragraph(Tone::Faint, "  port pressure: ", &busiest.join(", "));
        text += &text_style.paragraph(
            Tone::Faint,
            "  loop-carried dependency: ",
            &if dependency > 0.0 { format!("{} cy", amount(dependency)) } else { "none".into() },
        );
    }
    text.extend(
        it.assembly
            .iter()
            .filter(|_| shows_assembly)
            .map(|line| format!("    {}\n", printable(line))),
    );
    text
}

fn ecm(predicted: &Prediction, ecm: &Ecm, report: &ModelReport, text_style: &TextStyle) -> String {
    let levels: Vec<String> = ecm.by_level.iter().copied().map(amount).collect();
    let mut table = Table::new([Left, Right, Right, Right]);
    for (level, &cycles) in report.machine.levels.iter().zip(&ecm.by_level) {
        table.row(
            Tone::Plain,
            [format!("with data from {level}")]
                .into_iter()
                .chain(speed_cells(predicted.speed(cycles, report.machine.clock_hertz))),
        );
    }
    let figures =
        format!("{} cy, which gives {{{}}} cy for one core", notation(ecm), levels.join(" ⌉ "));
    format!(
        "{}{}\n{}",
        heading(text_style, "ECM", &figures),
        picture::text(ecm, text_style),
        table.render(text_style)
    )
}

fn scaling(predicted: &Prediction, report: &ModelReport, text_style: &TextStyle) -> String {
    let about = match predicted.saturation_cores {
        Some(cores) => {
            format!(
                "saturates the memory bandwidth of a NUMA node at {}",
                counted(cores as usize, "core")
            )
        }
        None => format!(
            "does not saturate: {}",
            predicted.unavailable.get(&OptionalField::SaturationCores).map_or("", String::as_str)
        ),
    };
    let mut table = Table::new([Right, Right, Right, Right, Right, Right, Left]);
    table.row(Tone::Faint, ["cores", "", "", "", "memory lines", "memory time"]);
    let mut lines_before = f64::NAN;
    for point in &predicted.scaling {
        let is_notable =
            [predicted.cores, report.machine.node_cores, predicted.scaling.len() as u32]
                .contains(&point.cores)
                || point.cores.is_power_of_two()
                || Some(point.cores) == predicted.saturation_cores
                || (point.memory_lines - lines_before).abs() > 0.05 * lines_before;
        lines_before = point.memory_lines;
        if is_notable {
            let speed = speed_cells(predicted.speed(point.cycles, report.machine.clock_hertz));
            let memory = [
                amount(point.memory_lines),
                point.memory_cycles.map_or(NA.into(), |it| format!("{} cy", amount(it))),
            ];
            let state = if point.is_saturated { "saturated" } else { "" }.to_owned();
            table.row(
                Tone::Plain,
                [point.cores.to_string()].into_iter().chain(speed).chain(memory).chain([state]),
            );
        }
    }
    let limit = predicted.scaling_limit.as_ref().filter(|it| !predicted.notes.contains(it));
    let limit = limit.map_or(String::new(), |it| text_style.paragraph(Tone::Faint, "  note: ", it));
    heading(text_style, "Scaling", &about) + &table.render(text_style) + &limit
}

fn roofline(predicted: &Prediction, text_style: &TextStyle) -> String {
    let mut table = Table::new([Left, Right, Right, Right, Right]);
    for (position, roof) in predicted.roofline.iter().enumerate() {
        let flops = roof.iterations_per_second * predicted.work.all_flops();
        let cells = [
            roof.level.map_or("arithmetic".into(), |level| level.to_string()),
            NumberStyle::with_unit(if roof.level.is_some() { "B/s" } else { "FLOP/s" }, roof.rate),
            roof.intensity
                .filter(|_| flops > 0.0)
                .map_or(String::new(), |it| format!("{} FLOP/B", amount(it))),
            NumberStyle::with_unit("It/s", roof.iterations_per_second),
            if flops > 0.0 { NumberStyle::with_unit("FLOP/s", flops) } else { String::new() },
        ];
        table.row(if position == 0 { Tone::Plain } else { Tone::Faint }, cells);
    }
    let about = match predicted.roofline.is_empty() {
        true => format!("{NA}: the machine file has no ceiling that applies to this loop"),
        false => format!(
            "on {}, the lowest ceiling first",
            counted(predicted.team.working as usize, "core")
        ),
    };
    heading(text_style, "Roofline", &about) + &table.render(text_style)
}

fn energy(predicted: &Prediction, text_style: &TextStyle) -> String {
    let Some(energy) = &predicted.energy else {
        return heading(text_style, "Energy", &missing(predicted, OptionalField::Energy));
    };
    let mut table = Table::new([Left, Right, Right, Right, Right, Right]);
    for (name, it) in [
        ("least energy", energy.least_energy),
        ("least energy × delay", energy.least_energy_delay),
        ("fastest", energy.fastest),
    ] {
        let figures =
            [("Hz", it.clock_hertz), ("W", it.watts), ("s", it.seconds), ("J", it.joules)]
                .map(|(unit, value)| NumberStyle::with_unit(unit, value));
        table.row(
            Tone::Plain,
            [name.into(), counted(it.cores as usize, "core")].into_iter().chain(figures),
        );
    }
    heading(text_style, "Energy", "of one socket for one run, without its memory")
        + &table.render(text_style)
}
