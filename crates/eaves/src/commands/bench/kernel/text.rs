//! The result of `eaves bench KERNEL`, as text.

use eaves_bench::Quality;
use eaves_bench::throughput::{GroupPoint, Rates};
use eaves_kernel::{Variant, Work};
use eaves_result::Level;
use eaves_text::counted;

use super::report::{Row, Shape, Throughput};
use crate::commands::bench::study::{Study, ending, flags, percent};
use crate::render::machine_words::{cpu_list, known, size};
use crate::render::{Align, Look, NumberStyle, Table, Tone, printable};

pub fn work_in_words(work: &Work) -> String {
    let parts =
        [(work.flops, "FLOP"), (work.loads, "load"), (work.stores, "store"), (work.bytes, "byte")];
    parts.map(|(count, noun)| counted(count as usize, noun)).join(", ")
}

/// As the options that would give it.
pub fn variant_in_words(variant: Variant) -> String {
    let words = [
        Some(format!("unroll {}", variant.unroll)),
        (variant.split > 1).then(|| format!("split {}", variant.split)),
        (variant.prefetch_bytes > 0).then(|| format!("prefetch {}", variant.prefetch_bytes)),
        (!variant.fused).then(|| "fma no".into()),
        (!variant.staggered).then(|| "stagger no".into()),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A point, or one of its several workgroups.
struct Line<'a> {
    row: &'a Row,
    group: Option<&'a GroupPoint>,
    level: Option<Level>,
    rates: &'a Rates,
    quality: &'a Quality,
}

/// A heading, its unit, and a cell for each line.
type Column = (&'static str, String, Align, Vec<String>);

fn lines(result: &Throughput) -> Vec<Line<'_>> {
    let each = result.points.iter().flat_map(|row| {
        let point = &row.point;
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

fn table(result: &Throughput, look: &Look) -> Table {
    let lines = lines(result);
    let words = |name, align, of: &dyn Fn(&Line) -> String| {
        (name, String::new(), align, lines.iter().map(of).collect())
    };
    let figures = |name, unit, of: fn(&Rates) -> f64| -> Column {
        let style =
            NumberStyle::rounded(unit, lines.iter().map(|line| of(line.rates)).fold(0.0, f64::max));
        (
            name,
            style.unit.clone(),
            Align::Right,
            lines.iter().map(|line| style.format(of(line.rates))).collect(),
        )
    };
    let cpus = |group: &GroupPoint| cpu_list(&group.cpus.iter().copied().collect());
    let (is_compute, work) = (result.is_compute(), &result.per_iteration);
    let allocates = work.write_allocate_bytes > 0 && !result.points[0].point.non_temporal;
    let columns: [Option<Column>; 14] = [
        result.has_modes().then(|| words("mode", Align::Left, &|line| line.row.mode.name().into())),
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
        Some(words("", Align::Left, &|line| flags(&line.quality.disturbed))),
    ];
    let mut columns: Vec<Column> = columns.into_iter().flatten().collect();
    for spare in ["loop", "clock", "cycles", "with WA", "best"] {
        if look.is_terminal && laid_out(&columns).width() > look.width {
            columns.retain(|column| column.0 != spare);
        }
    }
    laid_out(&columns)
}

fn laid_out(columns: &[Column]) -> Table {
    let mut table = Table::new(columns.iter().map(|column| column.2));
    table.row(Tone::Heading, columns.iter().map(|column| column.0));
    table.row(Tone::Faint, columns.iter().map(|column| &column.1));
    for line in 0..columns[0].3.len() {
        table.toned_row(columns.iter().map(|column| {
            (if column.0.is_empty() { Tone::Warning } else { Tone::Plain }, &column.3[line])
        }));
    }
    table
}

pub fn render(result: &Throughput, look: &Look) -> String {
    let work = &result.per_iteration;
    let mut text = format!("{}\n", look.paint(Tone::Heading, &printable(&result.title())));
    if result.source != result.points[0].point.kernel {
        text += &look.paragraph(Tone::Plain, "  ", &result.source);
    }
    let allocated = match work.write_allocate_bytes {
        bytes @ 1.. if !result.points[0].point.non_temporal => {
            format!(", and beyond L1 {bytes} more with write-allocates (WA)")
        }
        _ => String::new(),
    };
    text += &look.paragraph(
        Tone::Plain,
        "  ",
        &format!("Each iteration: {}{allocated}", work_in_words(work)),
    );
    text += &format!("\n{}", table(result, look).render(look));

    for saturation in &result.saturation {
        let mode = if result.has_modes() {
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
        let variant = row.point.groups[0].variant;
        if !shown.contains(&variant) {
            shown.push(variant);
            text += &format!("\n{}", super::listing::in_text(variant, listing, look));
        }
    }
    let charts = if result.shape == Shape::Points { Vec::new() } else { result.charts() };
    text + &ending(&charts, result.warnings(), look)
}
