//! Writes the fields of `likwid-topology` as text, CSV and JSON.

use serde_json::{Map, Value, json};

use super::sections::{Fields, Sections};
use crate::destination::json_cell;
use crate::layout::{self, RULE, STARS, joined};
use crate::row;

const THREAD_COLUMNS: [usize; 6] = [16, 14, 12, 11, 14, 17];
const TAB: usize = 8;

pub fn heading(title: &str) -> String {
    format!("{STARS}{title}\n{STARS}")
}

/// Writes a line for each field, with tabs that align the values at `column`.
fn lines(fields: &Fields, column: usize) -> String {
    let line = |(label, value): &(String, super::sections::Value)| {
        let tabs = "\t".repeat(column.saturating_sub(label.len()).div_ceil(TAB).max(1));
        format!("{label}{tabs}{}\n", value.text())
    };
    fields.iter().map(line).collect()
}

fn structure(title: &str, fields: &Fields) -> Vec<Vec<String>> {
    let rows = fields.iter().map(|(label, value)| [row![label], value.cells()].concat());
    [row!["STRUCT", title, fields.len()]].into_iter().chain(rows).collect()
}

impl Sections {
    pub fn text(&self) -> String {
        let ruled = |fields: &Fields| lines(fields, 3 * TAB) + RULE;
        let each = |all: &[(u32, Fields)]| all.iter().map(|(_, it)| ruled(it)).collect::<String>();
        let thread = |row: &Vec<String>| {
            let cells = row.iter().zip(THREAD_COLUMNS);
            joined(cells.map(|(cell, width)| format!("{cell:width$}")), "") + "\n"
        };
        [
            RULE,
            &lines(&self.info, 2 * TAB),
            &heading("Hardware Thread Topology"),
            &ruled(&self.counts),
            thread(&self.threads[0]).trim_end(),
            "\n",
            &self.threads[1..].iter().map(thread).collect::<String>(),
            RULE,
            &ruled(&self.sockets),
            &heading("Cache Topology"),
            &each(&self.caches),
            &heading("NUMA Topology"),
            &format!("NUMA domains:\t\t{}\n{RULE}", self.numa_domains.len()),
            &each(&self.numa_domains),
        ]
        .concat()
    }

    /// The titled `STRUCT` blocks in three lists, between which CSV has other rows.
    fn structures(&self) -> [Vec<(String, &Fields)>; 3] {
        let caches = self.caches.iter().map(|(level, it)| (format!("Cache Topology L{level}"), it));
        let domains = self.numa_domains.iter().map(|(id, it)| (format!("NUMA Topology {id}"), it));
        [
            vec![("Info".into(), &self.info), ("Hardware Thread Topology".into(), &self.counts)],
            [("Sockets".into(), &self.sockets)].into_iter().chain(caches).collect(),
            domains.collect(),
        ]
    }

    pub fn csv(&self) -> String {
        let [first, middle, last] = self.structures().map(|all| -> Vec<_> {
            all.iter().flat_map(|(title, fields)| structure(title, fields)).collect()
        });
        let width = middle.iter().chain(&last).map(Vec::len).max().unwrap_or(0);
        let table = vec![row!["TABLE", "Topology", self.threads.len() - 1]];
        let count = vec![row!["NUMA domains:", self.numa_domains.len()]];
        layout::csv(&[first, table, self.threads.clone(), middle, count, last].concat(), width)
    }

    pub fn json(&self) -> String {
        let object = |fields: &Fields| -> Map<_, _> {
            let entries = fields.iter().map(|(label, value)| {
                let mut cells: Vec<Value> = value.cells().iter().map(|it| json_cell(it)).collect();
                (label.clone(), if cells.len() == 1 { cells.remove(0) } else { cells.into() })
            });
            entries.collect()
        };
        let structures = self.structures().concat().into_iter();
        let mut all: Map<_, _> = structures.map(|(title, it)| (title, object(it).into())).collect();
        let thread = |row: &Vec<String>| -> Map<_, _> {
            self.threads[0].iter().cloned().zip(row.iter().map(|it| json_cell(it))).collect()
        };
        all.insert(
            "Topology".into(),
            json!(self.threads[1..].iter().map(thread).collect::<Vec<_>>()),
        );
        format!("{:#}\n", Value::Object(all))
    }
}
