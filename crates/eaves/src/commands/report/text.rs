//! The summary in the terminal.

use std::path::Path;

use eaves_report::{Document, Row};
use indexmap::IndexSet;

use super::words::{self, figure, scaled};
use crate::render::{Align, Look, Table, Tone, printable};

const MOST_LOOPS: usize = 10;
const MOST_REGIONS: usize = 20;
/// In percent of the time.
const LEAST_SHARE: f64 = 1.0;
const NAME_COLUMNS: usize = 36;

pub fn summary(document: &Document, page: Option<&Path>, look: &Look) -> String {
    let title = printable(&format!("Report on `{}`", words::command(document)));
    let ending = document.exit.map_or(String::new(), |exit| format!(": {exit}"));
    let mut text = format!("\n{}{ending}\n", look.paint(Tone::Heading, &title));
    for warning in &document.warnings {
        text += &look.paragraph(Tone::Warning, "warning: ", warning);
    }

    let is_hot = |&(index, row): &(usize, &Row)| {
        index == 0 || row.value("time_share").is_some_and(|it| it >= LEAST_SHARE)
    };
    let loops = document.loops.iter().enumerate().take_while(is_hot).take(MOST_LOOPS);
    let loops: Vec<_> = loops.map(|(index, row)| ((index + 1).to_string(), row)).collect();
    let regions = document.regions.iter().take(MOST_REGIONS).enumerate();
    let regions: Vec<_> = regions.map(|(index, row)| (format!("R{index}"), row)).collect();
    for (heading, time, rows) in
        [("Hot loops", "time_share", &loops), ("Regions", document.region_time(), &regions)]
    {
        if !rows.is_empty() {
            text += &format!("\n{}\n", look.paint(Tone::Heading, heading));
            text += &table(document, rows, time).render(look);
            text += &verdicts(rows, look);
        }
    }
    if let Some(more) = document.regions.len().checked_sub(MOST_REGIONS).filter(|&more| more != 0) {
        text += &format!("  and {more} more\n");
    }

    text.push('\n');
    for (label, row) in &regions {
        if let Some(traffic) = traffic(document, row) {
            text += &look.paragraph(Tone::Plain, &format!("traffic of {label}: "), &traffic);
        }
    }
    let modelled = loops.iter().find_map(|(label, row)| Some((label, words::model_command(row)?)));
    if let Some((label, command)) = modelled {
        text += &look.paragraph(Tone::Faint, &format!("to predict {label}: "), &command);
    }
    let lacks_lines = |row: &Row| row.place.as_ref().is_some_and(|it| it.file.is_none());
    if loops.first().is_some_and(|(_, row)| lacks_lines(row)) {
        text += &look.paragraph(Tone::Faint, "source of 1: ", words::NO_LINES);
    }
    for (origin, sentence) in words::origins(document) {
        text += &look.paragraph(Tone::Faint, &format!("{origin}: "), &sentence);
    }
    let notes = loops.iter().chain(&regions).flat_map(|(_, row)| &row.notes);
    for note in notes
        .map(|note| note.split_once(": ").map_or(&note[..], |(_, why)| why))
        .collect::<IndexSet<_>>()
    {
        text += &look.paragraph(Tone::Warning, "n/a: ", note);
    }
    text + &match page {
        Some(path) => look.paragraph(Tone::Good, "page: ", &path.display().to_string()),
        None => look.paragraph(
            Tone::Faint,
            "more: ",
            "-o FILE.html writes the roofline, every figure and the source",
        ),
    }
}

fn table(document: &Document, rows: &[(String, &Row)], time: &str) -> Table {
    use Align::{Left, Right};
    let mut table = Table::new([Right, Right, Right, Right, Left, Left, Right, Left]);
    table.row(
        Tone::Faint,
        ["", "time", "GFLOP/s", "mem GB/s", "width", "nearest ceiling", "left", "where"],
    );
    for (label, row) in rows {
        let name = short_name(row) + words::title_suffix(row);
        let location = row
            .location()
            .filter(|it| *it != row.name)
            .map_or(String::new(), |it| format!("  {it}"));
        table.row(
            Tone::Plain,
            [
                label.clone(),
                figure(document, row, time),
                scaled(row, "flop_rate", 1e9),
                scaled(row, "mem_bandwidth", 1e9),
                words::width(row),
                words::nearest_ceiling(row),
                figure(document, row, "speedup_left"),
                name + &location,
            ],
        );
    }
    table
}

fn short_name(row: &Row) -> String {
    let is_function = row.place.as_ref().is_some_and(|it| it.function.is_some());
    if !is_function || row.name.chars().count() <= NAME_COLUMNS {
        return row.name.clone();
    }
    shortened(&words::brief_name(&row.name))
}

/// The outer modules and namespaces go first, and then the end.
fn shortened(name: &str) -> String {
    let inner = name.match_indices("::").map(|(at, separator)| &name[at + separator.len()..]);
    let mut tails = [name].into_iter().chain(inner);
    match tails.find(|tail| tail.chars().count() <= NAME_COLUMNS) {
        Some(tail) if tail == name => name.into(),
        Some(tail) if !name.contains(['<', '(']) => format!("…{tail}"),
        _ => name.chars().take(NAME_COLUMNS).chain(['…']).collect(),
    }
}

/// A region's bytes by level, where hardware has counted them too or no rate shows them.
fn traffic(document: &Document, row: &Row) -> Option<String> {
    let level = |&(level, name): &(&str, &str)| {
        let [measured, own] = ["measured_", ""].map(|it| format!("{it}{level}_bytes"));
        let with_origin = |name: &String| {
            row.value(name).and(Some(format!(
                "{} {}",
                figure(document, row, name),
                row.origin.get(name)?
            )))
        };
        match (with_origin(&measured), with_origin(&own)) {
            (Some(measured), Some(own)) => Some(format!("{name} {measured}, {own}")),
            (None, own) if document.has_counts_only() => Some(format!("{name} {}", own?)),
            (measured, _) => Some(format!("{name} {}", measured?)),
        }
    };
    let levels: Vec<_> = eaves_report::LEVELS[1..].iter().filter_map(level).collect();
    (!levels.is_empty()).then(|| levels.join("; "))
}

fn verdicts(rows: &[(String, &Row)], look: &Look) -> String {
    let all = rows
        .iter()
        .flat_map(|(label, row)| row.verdicts.iter().map(move |verdict| (label, verdict)));
    let paragraphs = all.map(|(label, verdict)| {
        look.paragraph(
            Tone::Good,
            &format!("  {label:>2}  "),
            &format!("{}. {}", capitalised(&verdict.title), verdict.text),
        )
    });
    let text: String = paragraphs.collect();
    if text.is_empty() { text } else { format!("\n{text}") }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_function() {
        assert_eq!(shortened("solver::sweep"), "solver::sweep");
        assert_eq!(shortened("advec_cell_kernel_module::advec_cell_kernel"), "…advec_cell_kernel");
        assert_eq!(shortened(&"ü".repeat(40)), "ü".repeat(36) + "…");
    }
}
