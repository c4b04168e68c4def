//! A job in text. Its length depends on the regions, and not on the number of ranks.

use eaves_job::{Job, Region};

use super::words::{self, Line};
use crate::render::{Align, Look, NA, Table, Tone, printable};
use eaves_run::rank::list;

/// Up to this many ranks, their placement is listed unasked.
const FEW_RANKS: usize = 16;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MOST_BARS: usize = 64;

pub fn report(job: &Job, per_rank: bool, look: &Look) -> String {
    let mut text = format!(
        "\n{}: {}, {}\n",
        look.paint(Tone::Heading, &printable(&words::title(job))),
        words::extent(job),
        job.exit
    );
    if per_rank || job.ranks.len() <= FEW_RANKS {
        text += &placement(job, look);
    }
    for region in &job.regions {
        let lines = words::lines(job, region);
        text += &format!(
            "\n{} ({})\n",
            look.paint(Tone::Heading, &printable(&words::heading(region))),
            words::members(job, region)
        );
        text += &summary(region, &lines, look);
        for (label, finding) in profile(region).into_iter().chain(words::findings(region)) {
            text += &look.paragraph(Tone::Faint, &format!("  {label}: "), &finding);
        }
        if per_rank {
            text += &format!("\n{}", ranks(region, &lines, look));
        }
    }
    text.push('\n');
    for (label, note) in words::notes(job) {
        let tone = if ["total", "imbalance", "fix"].contains(&label) {
            Tone::Faint
        } else {
            Tone::Warning
        };
        text += &look.paragraph(
            tone,
            &format!("{}{label}: ", if label == "fix" { "     " } else { "" }),
            &note,
        );
    }
    text.extend(
        job.warnings.iter().map(|warning| look.paragraph(Tone::Warning, "warning: ", warning)),
    );
    text
}

fn placement(job: &Job, look: &Look) -> String {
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
    table.render(look)
}

/// The hosts' columns go below if the width demands it.
fn summary(region: &Region, lines: &[Line], look: &Look) -> String {
    let headings = words::headings(region);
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
                if ["exact", "measured"].contains(&line.origin) {
                    Tone::Faint
                } else {
                    Tone::Warning
                },
                line.origin.to_owned(),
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
        .filter(|_| whole.width() > look.width)
    {
        Some(hosts) => {
            table(0..hosts).render(look) + "\n" + &table(hosts..headings.len()).render(look)
        }
        None => whole.render(look),
    }
}

/// A bar for the slowest of each run of ranks, from zero.
fn profile(region: &Region) -> Option<(&'static str, String)> {
    let slices = &region.slices;
    let highest = slices.iter().map(|slice| slice.max).fold(0.0, f64::max);
    let bar = |run: &[eaves_job::Slice]| {
        let part = run.iter().map(|slice| slice.max).fold(0.0, f64::max) / highest;
        BARS[((part * BARS.len() as f64).round() as usize).clamp(1, BARS.len()) - 1]
    };
    let bars = || slices.chunks(slices.len().div_ceil(MOST_BARS)).map(bar).collect();
    (slices.len() > 3 && highest > 0.0).then(|| ("seconds by rank", bars()))
}

fn ranks(region: &Region, lines: &[Line], look: &Look) -> String {
    let says_something = |line: &&Line| {
        line.ranks.is_some_and(|spread| spread.min.value != 0.0 || spread.max.value != 0.0)
    };
    let lines: Vec<&Line> = lines.iter().filter(says_something).collect();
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
    table.render(look)
}
