//! Renders the placement audit as text and as CSV.

use eaves_result::audit::{Audit, ProcessMemory, Role, ThreadAudit};
use eaves_text::counted;
use eaves_topo::IdSet;

use crate::render::machine::{known, size};
use crate::render::{Align, Cell, Table, TextStyle, Tone};

/// The text has at limit this many more rows than there are CPUs, and keeps the busiest threads.
const MAX_EXTRA_ROWS: usize = 64;
const MAX_PROCESSES: usize = 16;

fn role_name(role: Role) -> &'static str {
    match role {
        Role::Main => "main",
        Role::Worker => "worker",
        Role::OpenMp => "openmp",
        Role::Helper => "helper",
        Role::Skipped => "skipped",
        Role::Unknown => "unknown",
    }
}

pub fn audit_text(audit: &Audit, text_style: &TextStyle) -> String {
    let cpus: IdSet = audit.cpus.iter().copied().collect();
    let heading = format!(
        "Placement on CPU {cpus}: {} in {:.3} s",
        counted(audit.threads.len(), "thread"),
        audit.seconds
    );
    let (threads, quiet_threads) =
        largest(&audit.threads, audit.cpus.len() + MAX_EXTRA_ROWS, |thread| {
            (thread.cpu_seconds.unwrap_or(0.0) * 1e9) as u128
        });
    let (processes, small_processes) = largest(&audit.memory, MAX_PROCESSES, total_bytes);
    let notes = [
        (threads.iter().any(|thread| !thread.complete))
            .then(|| "> marks a thread whose end was not seen: it may have run longer.".to_owned()),
        (quiet_threads + small_processes > 0).then(|| {
            format!(
                "Not shown: {quiet_threads} of the least busy threads and {small_processes} of the \
                 smallest processes. --json lists all."
            )
        }),
        (audit.threads_not_recorded > 0)
            .then(|| format!("{} later threads were not recorded.", audit.threads_not_recorded)),
    ];
    let mut text = text_style.paint(Tone::Heading, &heading)
        + "\n"
        + &thread_table(&threads).render(text_style);
    text += &format!("\n{}\n", text_style.paint(Tone::Heading, "Data pages at peak usage"));
    text += &match processes.is_empty() {
        true => "  n/a: no numa_maps could be read while the program ran\n".into(),
        false => memory_table(&processes).render(text_style),
    };
    text.extend(
        notes.into_iter().flatten().map(|note| text_style.paint(Tone::Faint, &note) + "\n"),
    );
    text
}

/// Returns the `limit` heaviest items in their original order, and how many were left out.
fn largest<T>(items: &[T], limit: usize, weight: impl Fn(&T) -> u128) -> (Vec<&T>, usize) {
    let mut indices: Vec<usize> = (0..items.len()).collect();
    indices.sort_by_key(|&index| std::cmp::Reverse(weight(&items[index])));
    indices.truncate(limit);
    indices.sort_unstable();
    (indices.iter().map(|&index| &items[index]).collect(), items.len() - indices.len())
}

fn total_bytes(process: &ProcessMemory) -> u128 {
    process.nodes.iter().map(|share| u128::from(share.bytes)).sum()
}

fn thread_table(threads: &[&ThreadAudit]) -> Table {
    let mut table =
        Table::new([[Align::Right; 2].as_slice(), &[Align::Left; 5], &[Align::Right; 3]].concat());
    let header = [
        "pid",
        "tid",
        "name",
        "role",
        "started by",
        "may run on",
        "seen on",
        "CPU s",
        "waited s",
        "busy",
    ];
    table.row(Tone::Heading, header);
    for thread in threads {
        let at_least = if thread.complete { "" } else { ">" };
        let seconds = |seconds: Option<f64>| known(seconds.map(|s| format!("{at_least}{s:.3}")));
        let started_by = match (&thread.started_by, thread.parent_tid) {
            (Some(module), Some(parent)) => format!("{module} in {parent}"),
            (Some(module), None) => module.clone(),
            (None, parent) => known(parent),
        };
        let repinned = if thread.repinned { " (re-pinned)" } else { "" };
        let cells = [
            thread.pid.to_string(),
            thread.tid.to_string(),
            known(thread.name.as_ref()),
            role_name(thread.role).into(),
            started_by,
            known(thread.affinity.as_ref()) + repinned,
            known(Some(&thread.ran_on).filter(|cpus| !cpus.is_empty())),
            seconds(thread.cpu_seconds),
            seconds(thread.wait_seconds),
            known(thread.busy.map(|busy| format!("{at_least}{:.0}%", 100.0 * busy))),
        ];
        table.row(if thread.repinned { Tone::Warning } else { Tone::Plain }, cells);
    }
    table
}

fn memory_table(processes: &[&ProcessMemory]) -> Table {
    let mut table =
        Table::new([Align::Right, Align::Left, Align::Right, Align::Right, Align::Right]);
    table.row(Tone::Heading, ["pid", "name", "node", "size", "share"]);
    for process in processes {
        for share in &process.nodes {
            let percent = 100.0 * share.bytes as f64 / total_bytes(process) as f64;
            let (pid, name) = (process.pid.to_string(), known(process.name.as_ref()));
            let figures =
                [share.node.to_string(), size(Some(share.bytes)), format!("{percent:.0}%")];
            table.row(Tone::Plain, [pid, name].into_iter().chain(figures));
        }
    }
    table
}

/// The CSV has a row for each thread, and then one for each node of each process.
pub fn audit_rows(audit: &Audit) -> Vec<Vec<Cell>> {
    const HEADER: [&str; 16] = [
        "record",
        "pid",
        "name",
        "tid",
        "role",
        "started_by",
        "parent_tid",
        "affinity",
        "ran_on",
        "cpu_seconds",
        "wait_seconds",
        "busy",
        "complete",
        "repinned",
        "node",
        "bytes",
    ];
    fn text(value: Option<impl ToString>) -> Cell {
        value.map_or(Cell::Empty, |value| Cell::text(value.to_string()))
    }
    fn number(value: Option<impl ToString>) -> Cell {
        value.map_or(Cell::Empty, Cell::number)
    }
    let mut rows = vec![HEADER.map(Cell::text).to_vec()];
    for thread in &audit.threads {
        rows.push(vec![
            Cell::text("thread"),
            Cell::number(thread.pid),
            text(thread.name.as_ref()),
            Cell::number(thread.tid),
            Cell::text(role_name(thread.role)),
            text(thread.started_by.as_ref()),
            number(thread.parent_tid),
            text(thread.affinity.as_ref()),
            text(Some(&thread.ran_on)),
            number(thread.cpu_seconds),
            number(thread.wait_seconds),
            number(thread.busy),
            text(Some(thread.complete)),
            text(Some(thread.repinned)),
            Cell::Empty,
            Cell::Empty,
        ]);
    }
    for process in &audit.memory {
        for share in &process.nodes {
            let mut row =
                vec![Cell::text("memory"), Cell::number(process.pid), text(process.name.as_ref())];
            row.resize(HEADER.len() - 2, Cell::Empty);
            row.extend([Cell::number(share.node), Cell::number(share.bytes)]);
            rows.push(row);
        }
    }
    rows
}
