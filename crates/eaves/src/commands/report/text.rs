//! Renders the summary of a report for the terminal.

use std::path::Path;

use eaves_report::{Document, LEVELS, Row, Scope, Verdict, level_figure, level_label};
use eaves_result::Level;
use indexmap::IndexSet;

use super::format::{self, OriginNote, figure, scaled_with_error};
use super::overview::{self, Tree};
use crate::render::{Align, Table, TextStyle, Tone, printable};

const MAX_LOOPS: usize = 12;
const MAX_LINES: usize = 8;
const MAX_CALLS: usize = 12;
/// The percentage of the time that a call needs to be listed.
const MIN_CALL_SHARE: f64 = 5.0;
const MAX_ARRAYS: usize = 6;
const MAX_REGIONS: usize = 20;
/// The percentage of the time that a loop needs to be listed. The hottest loop always is.
const MIN_TIME_SHARE: f64 = 1.0;
/// From this percentage on, a loop shows the parts of its time even without a verdict.
const MIN_PARTS_SHARE: f64 = 5.0;
const NAME_COLUMNS: usize = 36;

pub fn summary(document: &Document, page: Option<&Path>, text_style: &TextStyle) -> String {
    let title = printable(&format!("Report on `{}`", format::command(document)));
    let ending = document.exit.map_or(String::new(), |exit| format!(": {exit}"));
    let mut text = format!("\n{}{ending}\n", text_style.paint(Tone::Heading, &title));
    for warning in &document.warnings {
        text += &text_style.paragraph(Tone::Warning, "warning: ", warning);
    }

    let budget = overview::budget(document).into_iter().filter(|&(_, percent)| percent >= 0.5);
    let budget: Vec<_> = budget.map(|(name, percent)| format!("{percent:.0}% {name}")).collect();
    if !budget.is_empty() {
        text += &text_style.paragraph(Tone::Plain, "time: ", &budget.join(", "));
    }
    let is_hot = |&(index, row): &(usize, &Row)| {
        let is_hottest_code = document.nests.first().is_some_and(|nest| std::ptr::eq(nest, row));
        index == 0
            || is_hottest_code
            || row.value("time_share").is_some_and(|it| it >= MIN_TIME_SHARE)
    };
    let loops =
        overview::time_rows(document).into_iter().enumerate().filter(is_hot).take(MAX_LOOPS);
    let loops: Vec<_> = loops.map(|(index, row)| ((index + 1).to_string(), row)).collect();
    let lines = overview::own_lines(document)
        .into_iter()
        .filter(|row| row.value("time_share") >= Some(MIN_TIME_SHARE));
    let lines: Vec<_> =
        (1..).zip(lines.take(MAX_LINES)).map(|(number, row)| (format!("C{number}"), row)).collect();
    text += &first_steps(document, &[&loops[..], &lines].concat(), text_style);
    let regions = document.regions.iter().take(MAX_REGIONS).enumerate();
    let regions: Vec<_> = regions.map(|(index, row)| (format!("R{index}"), row)).collect();
    for (heading, time, rows) in [
        ("Hot loops and other time", "time_share", &loops),
        ("Your lines, with all that they call", "time_share", &lines),
        ("Regions", document.region_time(), &regions),
    ] {
        if !rows.is_empty() {
            text += &format!("\n{}\n", text_style.paint(Tone::Heading, heading));
            text += &table(document, rows, time).render(text_style);
            text += &verdicts(rows, text_style);
        }
    }
    if let Some(more) = document.regions.len().checked_sub(MAX_REGIONS).filter(|&more| more != 0) {
        text += &format!("  and {more} more\n");
    }

    text += &arrays(document, text_style);
    text += &document
        .call_tree
        .as_ref()
        .map(|tree| calls(&Tree::new(tree), text_style))
        .unwrap_or_default();

    text.push('\n');
    for (label, row) in &regions {
        if let Some(traffic) = traffic(document, row) {
            text += &text_style.paragraph(Tone::Plain, &format!("traffic of {label}: "), &traffic);
        }
    }
    let modelled = loops.iter().find_map(|(label, row)| Some((label, format::model_command(row)?)));
    if let Some((label, command)) = modelled {
        text += &text_style.paragraph(Tone::Faint, &format!("to predict {label}: "), &command);
    }
    // A wrapped command could not be pasted.
    text.extend(
        format::tune_command(document)
            .map(|it| format!("{}{it}\n", text_style.paint(Tone::Faint, "to try settings: "))),
    );
    let lacks_lines = |row: &Row| {
        row.place
            .as_ref()
            .is_some_and(|it| it.file.is_none() && it.module != eaves_profile::Module::GENERATED)
    };
    let hottest_code =
        loops.iter().find(|(_, row)| !matches!(row.scope.known(), Some(Scope::Activity(_))));
    if let Some((label, _)) = hottest_code.filter(|(_, row)| lines.is_empty() && lacks_lines(row)) {
        text +=
            &text_style.paragraph(Tone::Faint, &format!("source of {label}: "), format::NO_LINES);
    }
    for OriginNote { label, text: sentence } in format::origins(document) {
        text += &text_style.paragraph(Tone::Faint, &format!("{label}: "), &sentence);
    }
    let reasons = loops.iter().chain(&lines).chain(&regions).flat_map(|(_, row)| row.reasons());
    for note in reasons.collect::<IndexSet<_>>() {
        text += &text_style.paragraph(Tone::Warning, "n/a: ", note);
    }
    text + &match page {
        Some(path) => text_style.paragraph(Tone::Good, "page: ", &path.display().to_string()),
        None => text_style.paragraph(
            Tone::Faint,
            "more: ",
            "-o FILE.html writes the roofline, a flame graph, every figure and the source",
        ),
    }
}

/// Lists the advice with the highest predicted gains, by the labels of its rows.
fn first_steps(document: &Document, rows: &[(String, &Row)], text_style: &TextStyle) -> String {
    let step = |(row, verdict): (&Row, &Verdict)| {
        let (label, _) = rows.iter().find(|(_, listed)| std::ptr::eq(*listed, row))?;
        Some(format!("{} in {label} ({})", verdict.title, format::gain(verdict.gain?)))
    };
    let steps = Vec::from_iter(overview::first_steps(document).into_iter().filter_map(step));
    match steps.is_empty() {
        true => String::new(),
        false => text_style.paragraph(Tone::Good, "cure first: ", &steps.join("; ")),
    }
}

fn table(document: &Document, rows: &[(String, &Row)], time: &str) -> Table {
    use Align::{Left, Right};
    // Without counts, only the first two columns and the last have anything.
    let has_counts = rows.iter().any(|(_, row)| {
        ["flops", "l1_bytes", "mem_bytes", "instructions"].iter().any(|it| row.value(it).is_some())
    });
    let shown = |column: usize| has_counts || !(2..7).contains(&column);
    let has_gains = rows.iter().any(|(_, row)| !row.ecm.is_empty());
    let prospect = |row: &Row| match has_gains {
        true => format::best_gain(row).map_or(String::new(), format::gain),
        false => figure(document, row, "speedup_left"),
    };
    let pick = |cells: [String; 8]| {
        (0..).zip(cells).filter(|&(it, _)| shown(it)).map(|(_, cell)| cell).collect::<Vec<_>>()
    };
    let aligns = [Right, Right, Right, Right, Left, Left, Right, Left];
    let mut table =
        Table::new((0..).zip(aligns).filter(|&(it, _)| shown(it)).map(|(_, align)| align));
    table.row(
        Tone::Faint,
        pick(
            [
                "",
                "time",
                "GFLOP/s",
                "mem GB/s",
                "width",
                "nearest ceiling",
                if has_gains { "gain" } else { "left" },
                "where",
            ]
            .map(String::from),
        ),
    );
    for (label, row) in rows {
        let quote = format::quote(row).filter(|_| row.scope == Scope::Line).map(cut_short);
        let name =
            quote.unwrap_or_else(|| shortened(&format::name(row)) + format::title_suffix(row));
        let location =
            format::location(row).map_or(String::new(), |it| format!("  {}", without_middle(&it)));
        table.row(
            Tone::Plain,
            pick([
                label.clone(),
                figure(document, row, time),
                scaled_with_error(row, "flop_rate", 1e9),
                scaled_with_error(row, "mem_bandwidth", 1e9),
                format::width(row),
                format::nearest_ceiling(row),
                prospect(row),
                name + &location,
            ]),
        );
    }
    table
}

/// Lists the arrays with most traffic, unless none of them has a name.
fn arrays(document: &Document, text_style: &TextStyle) -> String {
    const FIGURES: [&str; 4] = ["bytes", "l2_bytes", "l3_bytes", "mem_bytes"];
    let rows = || document.data.iter().take(MAX_ARRAYS);
    if rows().all(|row| row.place.is_none()) {
        return String::new();
    }
    let mut table = Table::new([Align::Right; 4].into_iter().chain([Align::Left]));
    table.row(Tone::Faint, ["size", "L2", "L3", "memory", "array"].map(String::from));
    for row in rows() {
        let cell = |name| figure(document, row, name) + &format::error(row, name);
        let location =
            row.location().map_or(String::new(), |it| format!("  {}", without_middle(&it)));
        table.row(
            Tone::Plain,
            FIGURES.map(cell).into_iter().chain([shortened(&row.name) + &location]),
        );
    }
    format!(
        "\n{}\n{}",
        text_style.paint(Tone::Heading, "Traffic by array"),
        table.render(text_style)
    )
}

/// Lists the largest calls. Libraries' inner frames are left out, and so is a tree without any depth.
fn calls(tree: &Tree<'_>, text_style: &TextStyle) -> String {
    let hot = |node: Option<usize>| tree.below(node, MIN_CALL_SHARE);
    let (mut rows, mut pending) =
        (Vec::new(), Vec::from_iter(hot(None).rev().map(|it| (it, 0, String::new()))));
    while let Some((node, depth, above)) = pending.pop() {
        let (frame, label) = (tree.frame(node), format::frame_label(tree.frame(node)));
        let is_last = frame.kind != "inlined" && hot(Some(node)).next().is_none();
        // An OpenMP region has the name of the function around it.
        let is_shown = label != above
            && (frame.is_own || is_last || depth == 0 || hot(Some(node)).count() > 1);
        rows.extend(is_shown.then_some((node, depth)));
        let (depth, above) = if is_shown { (depth + 1, label) } else { (depth, above) };
        pending.extend(hot(Some(node)).rev().map(|it| (it, depth, above.clone())));
    }
    // The smallest and deepest go first, so no row loses its caller.
    let mut kept = rows.clone();
    kept.sort_by(|a, b| tree.shares[b.0].total_cmp(&tree.shares[a.0]).then(a.1.cmp(&b.1)));
    rows.retain(|row| kept.iter().take(MAX_CALLS).any(|it| it == row));
    if rows.iter().all(|&(_, depth)| depth == 0) {
        return String::new();
    }
    let mut table = Table::new([Align::Right, Align::Left]);
    for (node, depth) in rows {
        let name = "  ".repeat(depth) + &shortened(&format::frame_label(tree.frame(node)));
        table.row(Tone::Plain, [format::amount(tree.shares[node], "%"), name]);
    }
    format!("\n{}\n{}", text_style.paint(Tone::Heading, "Calls"), table.render(text_style))
}

/// Keeps a long place's start, and the line or the address at its end.
fn without_middle(place: &str) -> String {
    let letters: Vec<char> = place.chars().collect();
    match letters.len() > NAME_COLUMNS {
        true => [&letters[..NAME_COLUMNS - 13], &['…'], &letters[letters.len() - 12..]]
            .concat()
            .into_iter()
            .collect(),
        false => place.into(),
    }
}

fn cut_short(text: &str) -> String {
    let is_long = text.chars().count() > NAME_COLUMNS;
    text.chars().take(NAME_COLUMNS).chain(is_long.then_some('…')).collect()
}

/// Shortens a name by dropping its outer modules and namespaces, or else its middle or its end.
fn shortened(name: &str) -> String {
    let inner = name.match_indices("::").map(|(at, separator)| &name[at + separator.len()..]);
    let mut tails = [name].into_iter().chain(inner);
    match tails.find(|tail| tail.chars().count() <= NAME_COLUMNS) {
        Some(tail) if tail == name => name.into(),
        Some(tail) if !name.contains(['<', '(']) => format!("…{tail}"),
        _ if name.contains("+0x") || name.ends_with(')') => without_middle(name),
        _ => cut_short(name),
    }
}

/// Lists a region's traffic by level, if hardware counted it too, or if the result is from `eaves stat`.
fn traffic(document: &Document, row: &Row) -> Option<String> {
    let level = |level: Level| {
        let (name, own) = (level_label(level), level_figure(level, "bytes"));
        let measured = format!("measured_{own}");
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
    let levels: Vec<_> =
        LEVELS.into_iter().filter(|&level| level != Level::Cache(1)).filter_map(level).collect();
    (!levels.is_empty()).then(|| levels.join("; "))
}

fn verdicts(rows: &[(String, &Row)], text_style: &TextStyle) -> String {
    let paragraphs = rows.iter().flat_map(|(label, row)| {
        let parts = Vec::from_iter(
            format::time_parts(&row.ecm).into_iter().map(|(name, it)| format!("{it:.0}% {name}")),
        );
        let is_shown = !parts.is_empty()
            && (!row.verdicts.is_empty() || row.value("time_share") >= Some(MIN_PARTS_SHARE));
        let parts = is_shown.then(|| (Tone::Faint, format!("Its time: {}.", parts.join(", "))));
        let advice = row
            .verdicts
            .iter()
            .map(|it| (Tone::Good, format!("{}. {}", capitalised(&it.title), format::advice(it))));
        parts
            .into_iter()
            .chain(advice)
            .map(move |(tone, text)| text_style.paragraph(tone, &format!("  {label:>2}  "), &text))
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
