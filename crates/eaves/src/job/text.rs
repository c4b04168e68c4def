//! Renders a job as text. The length depends on the regions, and not on the number of ranks.

use eaves_job::{Job, Region, Slice};
use eaves_result::Origin;
use eaves_run::rank::list;

use super::content::{self, Finding, Line, Note, NoteKind};
use crate::render::{Align, NA, Table, TextStyle, Tone, printable};

/// Up to this many ranks, the placement is listed even without `--per-rank`.
const FEW_RANKS: usize = 16;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MAX_BARS: usize = 64;

pub fn report(job: &Job, per_rank: bool, text_style: &TextStyle) -> String {
    let mut text = format!(
        "\n{}: {}, {}\n",
        text_style.paint(Tone::Heading, &printable(&content::title(job))),
        content::extent(job),
        job.exit
    );
    if per_rank || job.ranks.len() <= FEW_RANKS {
        text += &placement(job, text_style);
    }
    for region in &job.regions {
        let lines = content::lines(job, region);
        text += &format!(
            "\n{} ({})\n",
            text_style.paint(Tone::Heading, &printable(&content::heading(region))),
            content::participants(job, region)
        );
        text += &summary(region, &lines, text_style);
        for Finding { label, text: finding } in
            bar_chart(region).into_iter().chain(content::findings(region))
        {
            text += &text_style.paragraph(Tone::Faint, &format!("  {label}: "), &finding);
        }
        if per_rank {
            text += &format!("\n{}", ranks(region, &lines, text_style));
        }
    }
    text.push('\n');
    for Note { kind, text: note } in content::notes(job) {
        let (tone, indent) = match kind {
            NoteKind::Total | NoteKind::Imbalance => (Tone::Faint, ""),
            NoteKind::Remedy => (Tone::Faint, "     "),
            NoteKind::Origin(_) | NoteKind::Caveat | NoteKind::Unavailable => (Tone::Warning, ""),
        };
        text += &text_style.paragraph(tone, &format!("{indent}{}: ", kind.label()), &note);
    }
    text.extend(
        job.warnings
            .iter()
            .map(|warning| text_style.paragraph(Tone::Warning, "warning: ", warning)),
    );
    text
}

fn placement(job: &Job, text_style: &TextStyle) -> String {
    let mut table = Table::new([Align::Right, Align::Left, Align::Left]);
    table.row(Tone::Faint, ["rank", "host", "CPUs"]);
    for rank in &job.ranks {
        table.row(
            Tone::Plain,
            [
                rank.rank.to_string(),
                rank.host.to_string(),
                rank.cpus.as_deref().map_or("the launcher's".into(), list),
            ],
        );
    }
    table.render(text_style)
}

/// The hosts' columns become a second table if the line would be too wide.
fn summary(region: &Region, lines: &[Line], text_style: &TextStyle) -> String {
    let headings = content::headings(region);
    let table = |columns: std::ops::Range<usize>| {
        let mut table = Table::new(
            [Align::Left]
                .into_iter()
                .chain(columns.clone().map(|_| Align::Right))
                .chain([Align::Left]),
        );
        table.row(Tone::Faint, [""].iter().chain(&headings[columns.clone()]).chain(&["origin"]));
        for line in lines {
            let cells = line.cells(region).into_iter().take(columns.end).skip(columns.start);
            let cells =
                cells.map(|cell| (if cell == NA { Tone::Warning } else { Tone::Plain }, cell));
            let origin = (
                if matches!(line.origin, Origin::Exact | Origin::Measured) {
                    Tone::Faint
                } else {
                    Tone::Warning
                },
                line.origin.name().to_owned(),
            );
            table.toned_row(
                [(Tone::Plain, line.label.clone())].into_iter().chain(cells).chain([origin]),
            );
        }
        table
    };
    let whole = table(0..headings.len());
    match headings
        .iter()
        .position(|heading| heading.starts_with("host"))
        .filter(|_| whole.width() > text_style.width)
    {
        Some(hosts) => {
            table(0..hosts).render(text_style)
                + "\n"
                + &table(hosts..headings.len()).render(text_style)
        }
        None => whole.render(text_style),
    }
}

/// Each bar shows the slowest of a range of ranks, on a scale that starts at zero.
fn bar_chart(region: &Region) -> Option<Finding> {
    let slices = &region.slices;
    let highest = slices.iter().map(|slice| slice.max).fold(0.0, f64::max);
    let bar = |run: &[Slice]| {
        let part = run.iter().map(|slice| slice.max).fold(0.0, f64::max) / highest;
        BARS[((part * BARS.len() as f64).round() as usize).clamp(1, BARS.len()) - 1]
    };
    let bars = || slices.chunks(slices.len().div_ceil(MAX_BARS)).map(bar).collect();
    (slices.len() > 3 && highest > 0.0).then(|| Finding { label: "seconds by rank", text: bars() })
}

fn ranks(region: &Region, lines: &[Line], text_style: &TextStyle) -> String {
    let is_nonzero = |line: &&Line| {
        line.ranks.is_some_and(|spread| spread.min.value != 0.0 || spread.max.value != 0.0)
    };
    let lines: Vec<&Line> = lines.iter().filter(is_nonzero).collect();
    let mut table = Table::new(
        [Align::Right, Align::Left].into_iter().chain(lines.iter().map(|_| Align::Right)),
    );
    table.row(
        Tone::Faint,
        ["rank", "host"].into_iter().chain(lines.iter().map(|line| line.label.as_str())),
    );
    for row in &region.ranks.rows {
        let who = [row.rank().unwrap_or_default().to_string(), row.host.to_string()];
        table.row(
            Tone::Plain,
            who.into_iter().chain(lines.iter().map(|line| line.number(row.value(line.column)))),
        );
    }
    table.render(text_style)
}
