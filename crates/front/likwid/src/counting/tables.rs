//! Arranges a region's counts and metrics in LIKWID's tables, and writes them as text, CSV or JSON.

use serde_json::{Map, Value, json};

use super::columns::{Column, ColumnCpu, Columns, Coverage};
use super::results::Results;
use super::{TranslatedSet, TranslatedSets};
use crate::destination::json_cell;
use crate::layout::{self, MISSING, number};
use crate::row;
use crate::sets::Source;

const RUNTIME: [&str; 2] = ["Runtime (RDTSC) [s]", "TSC"];
const QUARTILES: [u32; 3] = [25, 50, 75];

/// Rows of cells. The first row is the heading.
type Cells = Vec<Vec<String>>;

struct Table {
    content: Content,
    /// Whether it has the sum, minimum, maximum and mean over the CPUs, in place of each CPU.
    is_statistics: bool,
    cells: Cells,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Events,
    Metrics,
}

impl Table {
    /// The table's name in CSV and JSON.
    fn name(&self) -> &'static str {
        match (self.content, self.is_statistics) {
            (Content::Events, false) => "Raw",
            (Content::Events, true) => "Raw STAT",
            (Content::Metrics, false) => "Metric",
            (Content::Metrics, true) => "Metric STAT",
        }
    }
}

/// The command whose layout to use. `likwid-mpirun` has different headings, more rows, and
/// percentiles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TableLayout {
    Perfctr { always_stats: bool },
    Mpirun,
}

/// The tables of one event set in one region.
pub struct Block {
    /// The region's name, or `None` for the whole run.
    region: Option<String>,
    /// The set's number, counting from 1.
    number: usize,
    group: String,
    /// The `Region Info` table, with times and call counts.
    info: Option<Table>,
    tables: Vec<Table>,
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

/// Returns the columns of each region that the tables cover.
pub fn regions<'a>(
    results: &'a Results,
    cpus: &'a [ColumnCpu],
    coverage: Coverage,
) -> Vec<Columns<'a>> {
    let (whole, marked) = results.regions.split_at(results.regions.len().min(1));
    let regions = if coverage == Coverage::MarkedRegions { marked } else { whole };
    regions.iter().map(|region| Columns::new(region, cpus, coverage)).collect()
}

pub fn blocks(
    sets: &TranslatedSets,
    results: &Results,
    regions: &[Columns],
    coverage: Coverage,
    style: TableLayout,
) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (number, set) in (1..).zip(&sets.all) {
        for columns in regions.iter().filter(|columns| !columns.all.is_empty()) {
            let is_marked = coverage == Coverage::MarkedRegions;
            let has_info = is_marked && style != TableLayout::Mpirun;
            blocks.push(Block {
                region: is_marked.then(|| columns.region.name.clone()),
                number,
                group: set.events.name.clone(),
                info: has_info.then(|| region_info(columns)),
                tables: tables(sets, set, results, columns, is_marked, style),
            });
        }
    }
    blocks
}

fn heading(first: &[&str], columns: &Columns) -> Vec<String> {
    let labels = columns.all.iter().map(|column| column.cpu.label.as_str());
    first.iter().copied().chain(labels).map(String::from).collect()
}

fn region_info(columns: &Columns) -> Table {
    let line = |label: &str, cell: fn(&Column) -> String| {
        [label.into()].into_iter().chain(columns.all.iter().map(cell)).collect()
    };
    let cells = vec![
        heading(&["Region Info"], columns),
        line("RDTSC Runtime [s]", |it| match it.seconds {
            Some(seconds) if seconds >= 1e-6 => format!("{seconds:.6}"),
            other => number(other),
        }),
        line("call count", |it| number(it.calls)),
    ];
    Table { content: Content::Metrics, is_statistics: false, cells }
}

fn tables(
    sets: &TranslatedSets,
    set: &TranslatedSet,
    results: &Results,
    columns: &Columns,
    is_marked: bool,
    style: TableLayout,
) -> Vec<Table> {
    let each = |labels: [&str; 2], value: fn(&Column) -> Option<f64>| Row {
        labels: labels.map(String::from).into(),
        values: columns.all.iter().map(value).collect(),
    };
    let mut events = Vec::new();
    if style == TableLayout::Mpirun && is_marked {
        events.push(each(["Region calls", "CTR"], |it| it.calls));
    }
    if style == TableLayout::Mpirun || set.events.metrics.is_empty() {
        events.push(each(RUNTIME, |it| it.seconds));
    }
    let counts = columns.counts(set);
    for (index, (counter, source)) in
        set.events.counters.iter().zip(&set.translation.sources).enumerate()
    {
        let is_time_or_energy = |name: &&str| {
            results.figures.get(*name).is_some_and(|it| matches!(&*it.unit, "s" | "J"))
        };
        let is_whole =
            !source.figures().iter().any(is_time_or_energy) && !counter.counter.starts_with("TMA");
        let shown = |value: f64| if is_whole { value.round() } else { value };
        let values =
            counts.iter().map(|all| all[index].filter(|_| *source != Source::EmptyBox).map(shown));
        events.push(Row { labels: row![counter.event, counter.counter], values: values.collect() });
    }
    let metrics = set.events.metrics.iter().map(|metric| Row {
        labels: row![metric.name],
        values: columns.metric(set, metric, &counts, &sets.constants),
    });
    let metrics: Vec<Row> = metrics.collect();

    let has_stats = columns.all.len() > 1 || style == TableLayout::Perfctr { always_stats: true };
    let quartiles = if style == TableLayout::Mpirun { &QUARTILES[..] } else { &[] };
    let mut tables = Vec::new();
    let mut add = |content, labels: &[&str], rows: &[Row], percentiles: &[u32]| {
        tables.push(Table { content, is_statistics: false, cells: per_cpu(labels, columns, rows) });
        tables.extend(has_stats.then(|| Table {
            content,
            is_statistics: true,
            cells: statistics(labels, rows, percentiles),
        }));
    };
    add(Content::Events, &["Event", "Counter"], &events, &[]);
    if !metrics.is_empty() {
        add(Content::Metrics, &["Metric"], &metrics, quartiles);
    }
    tables
}

fn per_cpu(first: &[&str], columns: &Columns, rows: &[Row]) -> Cells {
    let line = |row: &Row| {
        row.labels.iter().cloned().chain(row.values.iter().map(|&it| row.cell(it))).collect()
    };
    [heading(first, columns)].into_iter().chain(rows.iter().map(line)).collect()
}

fn statistics(first: &[&str], rows: &[Row], percentiles: &[u32]) -> Cells {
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

/// Returns the sum, minimum, maximum, mean and percentiles, or `None` if a value is missing. NaN
/// values are skipped.
fn summary(values: &[Option<f64>], percentiles: &[u32]) -> Option<Vec<f64>> {
    let mut values: Vec<f64> = values.iter().copied().collect::<Option<_>>()?;
    values.retain(|value| !value.is_nan());
    values.sort_by(f64::total_cmp);
    let sum: f64 = values.iter().sum();
    let nearest_rank = |&percent: &u32| values[(values.len() * percent as usize).div_ceil(100) - 1];
    let usual = [sum, *values.first()?, *values.last()?, sum / values.len() as f64];
    Some(usual.into_iter().chain(percentiles.iter().map(nearest_rank)).collect())
}

pub fn text(blocks: &[Block], style: TableLayout) -> String {
    let block = |Block { region, number, group, info, tables }: &Block| {
        let group = layout::printable(group);
        let title = match (region.as_deref().map(layout::printable), style) {
            (Some(region), TableLayout::Mpirun) => format!("Region: {region}\nGroup: {number}"),
            (None, TableLayout::Mpirun) => format!("Group: {number}"),
            (Some(region), _) => format!("Region {region}, Group {number}: {group}"),
            (None, _) => format!("Group {number}: {group}"),
        };
        let tables = info.iter().chain(tables);
        format!(
            "{title}\n{}",
            tables.map(|table| layout::table(&table.cells) + "\n").collect::<String>()
        )
    };
    blocks.iter().map(block).collect()
}

/// `info` holds the labels and values of the leading `STRUCT,Info` block.
pub fn csv(blocks: &[Block], info: &[(&str, String)]) -> String {
    let mut rows = Cells::new();
    rows.extend((!info.is_empty()).then(|| row!["STRUCT", "Info", info.len()]));
    rows.extend(info.iter().map(|(label, value)| row![format!("{label}:"), value]));
    for block in blocks {
        for (index, table) in block.tables.iter().enumerate() {
            let region = block.region.iter().map(|name| format!("Region {name}")).collect();
            let title = row![
                format!("Group {} {}", block.number, table.name()),
                block.group,
                table.cells.len() - 1
            ];
            rows.push([row!["TABLE"], region, title].concat());
            rows.extend(
                block.info.iter().filter(|_| index == 0).flat_map(|info| info.cells.clone()),
            );
            // Most scripts convert every field to a number, which works for `nan` but not for `-`.
            let numeric = |cell: &String| if cell == MISSING { "nan".into() } else { cell.clone() };
            rows.extend(table.cells.iter().map(|row| row.iter().map(numeric).collect()));
        }
    }
    let tables = blocks.iter().flat_map(|block| &block.tables);
    layout::csv(&rows, tables.map(|table| table.cells[0].len()).fold(3, usize::max))
}

pub fn json(blocks: &[Block], info: &[(&str, String)], cpus: &[ColumnCpu]) -> String {
    let mut all = json!({"Info": {"CPU list": Vec::from_iter(cpus.iter().map(|cpu| cpu.id))}});
    for (label, value) in info {
        all["Info"][format!("{label}:")] = json!(value);
    }
    for block in blocks {
        let mut own = Map::new();
        if let Some(table) = &block.info {
            own.insert("Columns".into(), json!(table.cells[0][1..]));
            own.insert("Region Info".into(), json_table(table));
        }
        own.extend(block.tables.iter().map(|table| (table.name().into(), json_table(table))));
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

/// The key of an event is its counter, and the key of a metric is its name.
fn json_table(Table { content, is_statistics, cells: table }: &Table) -> Value {
    let labels = if *content == Content::Events { 2 } else { 1 };
    let row = |row: &Vec<String>| {
        let cells = row[labels..].iter().map(|cell| json_cell(cell));
        let mut entry: Map<_, _> = match is_statistics {
            true => table[0][labels..].iter().cloned().zip(cells).collect(),
            false => Map::from_iter([("Values".into(), cells.collect())]),
        };
        entry.extend((*content == Content::Events).then(|| ("Event".into(), json!(row[0]))));
        (row[labels - 1].clone(), Value::Object(entry))
    };
    Value::Object(table[1..].iter().map(row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_skip_nan_and_need_every_other_value() {
        let values = [4.0, f64::NAN, 1.0, 3.0, 2.0].map(Some);
        assert_eq!(summary(&values, &QUARTILES), Some(vec![10.0, 1.0, 4.0, 2.5, 1.0, 2.0, 3.0]));
        assert_eq!(summary(&[Some(1.0), None], &[]), None);
        assert_eq!(summary(&[Some(f64::NAN)], &QUARTILES), None);
    }
}
