//! A region's counts and metrics in LIKWID's tables, as text, CSV and JSON.

use serde_json::{Map, Value, json};

use super::columns::{Column, Columns, Seat, Span};
use super::result::Counted;
use super::{Set, Sets};
use crate::destination::json_cell;
use crate::layout::{self, MISSING, number};
use crate::row;
use crate::sets::Source;

const RUNTIME: [&str; 2] = ["Runtime (RDTSC) [s]", "TSC"];
const QUARTILES: [u32; 3] = [25, 50, 75];

type Table = Vec<Vec<String>>;

/// Whose layout it is. `likwid-mpirun` has other headings, more rows and percentiles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    Perfctr { always_stats: bool },
    Mpirun,
}

/// One set in one region.
pub struct Block {
    /// `None` for the whole run.
    region: Option<String>,
    /// From 1.
    number: usize,
    group: String,
    info: Option<Table>,
    /// Each with what CSV calls it.
    tables: Vec<(&'static str, Table)>,
}

struct Row {
    labels: Vec<String>,
    values: Vec<Option<f64>>,
}

impl Row {
    fn cell(&self, value: Option<f64>) -> String {
        value.filter(|_| self.labels == RUNTIME).map_or_else(|| number(value), layout::scientific)
    }
}

/// With `Span::Marked` the marked regions, and else the whole run.
pub fn regions<'a>(counted: &'a Counted, seats: &'a [Seat], span: Span) -> Vec<Columns<'a>> {
    let (whole, marked) = counted.regions.split_at(counted.regions.len().min(1));
    let regions = if span == Span::Marked { marked } else { whole };
    regions.iter().map(|region| Columns::new(region, seats, span)).collect()
}

pub fn blocks(
    sets: &Sets,
    counted: &Counted,
    regions: &[Columns],
    span: Span,
    style: Style,
) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (number, set) in (1..).zip(&sets.all) {
        for columns in regions.iter().filter(|columns| !columns.all.is_empty()) {
            let is_marked = span == Span::Marked;
            let has_info = is_marked && style != Style::Mpirun;
            blocks.push(Block {
                region: is_marked.then(|| columns.region.name.clone()),
                number,
                group: set.set.name.clone(),
                info: has_info.then(|| region_info(columns)),
                tables: tables(sets, set, counted, columns, is_marked, style),
            });
        }
    }
    blocks
}

fn heading(first: &[&str], columns: &Columns) -> Vec<String> {
    let labels = columns.all.iter().map(|column| column.seat.label.as_str());
    first.iter().copied().chain(labels).map(String::from).collect()
}

fn region_info(columns: &Columns) -> Table {
    let line = |label: &str, cell: fn(&Column) -> String| {
        [label.into()].into_iter().chain(columns.all.iter().map(cell)).collect()
    };
    vec![
        heading(&["Region Info"], columns),
        line("RDTSC Runtime [s]", |it| match it.seconds {
            Some(seconds) if seconds >= 1e-6 => format!("{seconds:.6}"),
            other => number(other),
        }),
        line("call count", |it| number(it.calls)),
    ]
}

fn tables(
    sets: &Sets,
    set: &Set,
    counted: &Counted,
    columns: &Columns,
    is_marked: bool,
    style: Style,
) -> Vec<(&'static str, Table)> {
    let each = |labels: [&str; 2], value: fn(&Column) -> Option<f64>| Row {
        labels: labels.map(String::from).into(),
        values: columns.all.iter().map(value).collect(),
    };
    let mut events = Vec::new();
    if style == Style::Mpirun && is_marked {
        events.push(each(["Region calls", "CTR"], |it| it.calls));
    }
    if style == Style::Mpirun || set.set.metrics.is_empty() {
        events.push(each(RUNTIME, |it| it.seconds));
    }
    let counts = columns.counts(set);
    for (index, (counter, source)) in
        set.set.counters.iter().zip(&set.translation.sources).enumerate()
    {
        let is_amount = |name: &&str| {
            counted.figures.get(*name).is_some_and(|it| matches!(&*it.unit, "s" | "J"))
        };
        let is_whole =
            !source.figures().iter().any(is_amount) && !counter.counter.starts_with("TMA");
        let shown = |value: f64| if is_whole { value.round() } else { value };
        let values =
            counts.iter().map(|all| all[index].filter(|_| *source != Source::NoUnit).map(shown));
        events.push(Row { labels: row![counter.event, counter.counter], values: values.collect() });
    }
    let metrics = set.set.metrics.iter().map(|metric| Row {
        labels: row![metric.name],
        values: columns.metric(set, metric, &counts, &sets.constants),
    });
    let metrics: Vec<Row> = metrics.collect();

    let has_stats = columns.all.len() > 1 || style == Style::Perfctr { always_stats: true };
    let quartiles = if style == Style::Mpirun { &QUARTILES[..] } else { &[] };
    let mut tables = vec![("Raw", table(&["Event", "Counter"], columns, &events))];
    tables.extend(has_stats.then(|| ("Raw STAT", statistics(&["Event", "Counter"], &events, &[]))));
    if !metrics.is_empty() {
        tables.push(("Metric", table(&["Metric"], columns, &metrics)));
        tables.extend(
            has_stats.then(|| ("Metric STAT", statistics(&["Metric"], &metrics, quartiles))),
        );
    }
    tables
}

fn table(first: &[&str], columns: &Columns, rows: &[Row]) -> Table {
    let line = |row: &Row| {
        row.labels.iter().cloned().chain(row.values.iter().map(|&it| row.cell(it))).collect()
    };
    [heading(first, columns)].into_iter().chain(rows.iter().map(line)).collect()
}

fn statistics(first: &[&str], rows: &[Row], percentiles: &[u32]) -> Table {
    let names = first.iter().copied().chain(["Sum", "Min", "Max", "Avg"]).map(String::from);
    let heading: Vec<String> =
        names.chain(percentiles.iter().map(|it| format!("%ile {it}"))).collect();
    let line = |row: &Row| {
        let mut cells = row.labels.clone();
        cells[0] += " STAT";
        cells.extend(
            summary(&row.values, percentiles).into_iter().flatten().map(|it| number(Some(it))),
        );
        cells.resize(heading.len(), MISSING.into());
        cells
    };
    [heading.clone()].into_iter().chain(rows.iter().map(line)).collect()
}

/// `None` if a column lacks its value. A column in which it has no meaning does not count.
fn summary(values: &[Option<f64>], percentiles: &[u32]) -> Option<Vec<f64>> {
    let mut values: Vec<f64> = values.iter().copied().collect::<Option<_>>()?;
    values.retain(|value| !value.is_nan());
    values.sort_by(f64::total_cmp);
    let sum: f64 = values.iter().sum();
    let nearest_rank = |&percent: &u32| values[(values.len() * percent as usize).div_ceil(100) - 1];
    let usual = [sum, *values.first()?, *values.last()?, sum / values.len() as f64];
    Some(usual.into_iter().chain(percentiles.iter().map(nearest_rank)).collect())
}

pub fn text(blocks: &[Block], style: Style) -> String {
    let block = |Block { region, number, group, info, tables }: &Block| {
        let group = layout::printable(group);
        let title = match (region.as_deref().map(layout::printable), style) {
            (Some(region), Style::Mpirun) => format!("Region: {region}\nGroup: {number}"),
            (None, Style::Mpirun) => format!("Group: {number}"),
            (Some(region), _) => format!("Region {region}, Group {number}: {group}"),
            (None, _) => format!("Group {number}: {group}"),
        };
        let tables = info.iter().chain(tables.iter().map(|(_, table)| table));
        format!("{title}\n{}", tables.map(|table| layout::table(table) + "\n").collect::<String>())
    };
    blocks.iter().map(block).collect()
}

/// `info` has the labelled values that go first.
pub fn csv(blocks: &[Block], info: &[(&str, String)]) -> String {
    let mut rows = Table::new();
    rows.extend((!info.is_empty()).then(|| row!["STRUCT", "Info", info.len()]));
    rows.extend(info.iter().map(|(label, value)| row![format!("{label}:"), value]));
    for block in blocks {
        for (index, (kind, table)) in block.tables.iter().enumerate() {
            let region = block.region.iter().map(|name| format!("Region {name}")).collect();
            let title =
                row![format!("Group {} {kind}", block.number), block.group, table.len() - 1];
            rows.push([row!["TABLE"], region, title].concat());
            rows.extend(block.info.iter().filter(|_| index == 0).flatten().cloned());
            // Most readers turn every field into a number, which `nan` survives.
            let numeric = |cell: &String| if cell == MISSING { "nan".into() } else { cell.clone() };
            rows.extend(table.iter().map(|row| row.iter().map(numeric).collect()));
        }
    }
    let tables = blocks.iter().flat_map(|block| &block.tables);
    layout::csv(&rows, tables.map(|(_, table)| table[0].len()).fold(3, usize::max))
}

pub fn json(blocks: &[Block], info: &[(&str, String)], seats: &[Seat]) -> String {
    let mut all = json!({"Info": {"CPU list": Vec::from_iter(seats.iter().map(|seat| seat.cpu))}});
    for (label, value) in info {
        all["Info"][format!("{label}:")] = json!(value);
    }
    for block in blocks {
        let mut own = Map::new();
        if let Some(table) = &block.info {
            own.insert("Columns".into(), json!(table[0][1..]));
            own.insert("Region Info".into(), json_table("Metric", table));
        }
        own.extend(
            block.tables.iter().map(|(kind, table)| (kind.to_string(), json_table(kind, table))),
        );
        let is_first = blocks.iter().all(|it| it.group != block.group || it.number >= block.number);
        let group = if is_first {
            block.group.clone()
        } else {
            format!("{} {}", block.group, block.number)
        };
        all[&group][block.region.as_ref().unwrap_or(&group)] = own.into();
    }
    format!("{all:#}\n")
}

/// Events by their counter, and metrics by their name.
fn json_table(kind: &str, table: &Table) -> Value {
    let labels = if kind.starts_with("Raw") { 2 } else { 1 };
    let row = |row: &Vec<String>| {
        let cells = row[labels..].iter().map(|cell| json_cell(cell));
        let mut entry: Map<_, _> = match kind.ends_with("STAT") {
            true => table[0][labels..].iter().cloned().zip(cells).collect(),
            false => Map::from_iter([("Values".into(), cells.collect())]),
        };
        entry.extend((labels == 2).then(|| ("Event".into(), json!(row[0]))));
        (row[labels - 1].clone(), Value::Object(entry))
    };
    Value::Object(table[1..].iter().map(row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_skip_what_has_no_meaning_and_need_all_the_rest() {
        let values = [4.0, f64::NAN, 1.0, 3.0, 2.0].map(Some);
        assert_eq!(summary(&values, &QUARTILES), Some(vec![10.0, 1.0, 4.0, 2.5, 1.0, 2.0, 3.0]));
        assert_eq!(summary(&[Some(1.0), None], &[]), None);
        assert_eq!(summary(&[Some(f64::NAN)], &QUARTILES), None);
    }
}
