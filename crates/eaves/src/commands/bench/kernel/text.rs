//! The result of `eaves bench KERNEL`, as text.

use eaves_bench::Quality;
use eaves_bench::throughput::{GroupThroughput, Rates};
use eaves_result::Level;
use eaves_run::bench::kernel::{KernelResult, Measurement, Shape};
use eaves_text::counted;

use super::words::{has_modes, title, variant_in_words, work_in_words};
use crate::commands::bench::study::{charts_and_warnings, describe_disturbances, percent};
use crate::render::machine::{cpu_list, known, size};
use crate::render::{Align, NumberStyle, Table, TextStyle, Tone, printable};

/// One line of the table: a workgroup, or the total of several.
struct Line<'a> {
    row: &'a Measurement,
    group: Option<&'a GroupThroughput>,
    level: Option<Level>,
    rates: &'a Rates,
    quality: &'a Quality,
}

struct Column {
    heading: &'static str,
    unit: String,
    align: Align,
    /// One cell for each line.
    cells: Vec<String>,
}

fn lines(result: &KernelResult) -> Vec<Line<'_>> {
    let each = result.points.iter().flat_map(|row| {
        let point = &row.throughput;
        let groups = point.groups.iter().map(move |group| Line {
            row,
            group: Some(group),
            level: group.level,
            rates: &group.rates,
            quality: &group.quality,
        });
        let total = Line {
            row,
            group: None,
            level: point.level,
            rates: &point.rates,
            quality: &point.quality,
        };
        groups.chain((point.groups.len() > 1).then_some(total))
    });
    each.collect()
}

fn table(result: &KernelResult, text_style: &TextStyle) -> Table {
    let lines = lines(result);
    let words = |heading, align, of: &dyn Fn(&Line) -> String| Column {
        heading,
        unit: String::new(),
        align,
        cells: lines.iter().map(of).collect(),
    };
    let figures = |heading, unit, of: fn(&Rates) -> f64| {
        let style =
            NumberStyle::rounded(unit, lines.iter().map(|line| of(line.rates)).fold(0.0, f64::max));
        Column {
            heading,
            unit: style.unit.clone(),
            align: Align::Right,
            cells: lines.iter().map(|line| style.format(of(line.rates))).collect(),
        }
    };
    let cpus = |group: &GroupThroughput| cpu_list(&group.cpus.iter().copied().collect());
    let (is_compute, work) = (result.is_compute_bound(), &result.per_iteration);
    let allocates = work.write_allocate_bytes > 0 && !result.points[0].throughput.non_temporal;
    let columns: [Option<Column>; 14] = [
        has_modes(result).then(|| words("mode", Align::Left, &|line| line.row.mode.name().into())),
        Some(match result.shape {
            Shape::Points => {
                words("CPUs", Align::Left, &|line| line.group.map_or("total".into(), cpus))
            }
            _ => words("threads", Align::Right, &|line| line.rates.threads.to_string()),
        }),
        Some(words("size", Align::Right, &|line| size(Some(line.rates.bytes)))),
        Some(words("in", Align::Left, &|line| {
            if line.group.is_some() { known(line.level) } else { String::new() }
        })),
        Some(figures("median", "B/s", |rates| rates.bytes_per_second)),
        (!is_compute).then(|| figures("best", "B/s", |rates| rates.best_bytes_per_second)),
        allocates.then(|| figures("with WA", "B/s", |rates| rates.traffic_bytes_per_second)),
        (work.flops > 0).then(|| figures("median", "FLOP/s", |rates| rates.flops_per_second)),
        is_compute.then(|| figures("best", "FLOP/s", |rates| rates.best_flops_per_second)),
        Some(words("spread", Align::Right, &|line| percent(line.quality.spread))),
        Some(figures("cycles", "/line", |rates| rates.cycles_per_line)),
        Some(figures("clock", "Hz", |rates| rates.clock_hertz)),
        Some(words("loop", Align::Left, &|line| {
            line.group.map_or(String::new(), |group| variant_in_words(group.variant))
        })),
        Some(words("", Align::Left, &|line| describe_disturbances(&line.quality.disturbed))),
    ];
    let mut columns: Vec<Column> = columns.into_iter().flatten().collect();
    // A narrow terminal loses these columns, in this order.
    for spare in ["loop", "clock", "cycles", "with WA", "best"] {
        if text_style.is_terminal && laid_out(&columns).width() > text_style.width {
            columns.retain(|column| column.heading != spare);
        }
    }
    laid_out(&columns)
}

fn laid_out(columns: &[Column]) -> Table {
    let mut table = Table::new(columns.iter().map(|column| column.align));
    table.row(Tone::Heading, columns.iter().map(|column| column.heading));
    table.row(Tone::Faint, columns.iter().map(|column| &column.unit));
    for line in 0..columns[0].cells.len() {
        table.toned_row(columns.iter().map(|column| {
            (
                if column.heading.is_empty() { Tone::Warning } else { Tone::Plain },
                &column.cells[line],
            )
        }));
    }
    table
}

pub fn render(result: &KernelResult, text_style: &TextStyle) -> String {
    let work = &result.per_iteration;
    let mut text = format!("{}\n", text_style.paint(Tone::Heading, &printable(&title(result))));
    if result.source != result.points[0].throughput.kernel {
        text += &text_style.paragraph(Tone::Plain, "  ", &result.source);
    }
    let allocated = match work.write_allocate_bytes {
        bytes @ 1.. if !result.points[0].throughput.non_temporal => {
            format!(", plus {bytes} bytes of write-allocates (WA) beyond L1")
        }
        _ => String::new(),
    };
    text += &text_style.paragraph(
        Tone::Plain,
        "  ",
        &format!("Each iteration: {}{allocated}", work_in_words(work)),
    );
    text += &format!("\n{}", table(result, text_style).render(text_style));

    for saturation in &result.saturation {
        let mode = if has_modes(result) {
            format!(" ({})", saturation.mode.name())
        } else {
            String::new()
        };
        text += &match saturation.threads {
            Some(threads) => format!(
                "\nSaturates at {}{mode}, with at least 95% of the highest rate.",
                counted(threads, "thread")
            ),
            None => format!("\nDoes not saturate with these threads{mode}."),
        };
    }
    text += if result.saturation.is_empty() { "" } else { "\n" };
    let mut shown = Vec::new();
    for (row, listing) in result.points.iter().filter_map(|row| Some((row, row.asm.as_ref()?))) {
        let variant = row.throughput.groups[0].variant;
        if !shown.contains(&variant) {
            shown.push(variant);
            text += &format!("\n{}", super::listing::in_text(variant, listing, text_style));
        }
    }
    let chart = (result.shape != Shape::Points).then(|| super::chart::chart(result));
    text + &charts_and_warnings(chart.as_slice(), &result.warnings, text_style)
}
