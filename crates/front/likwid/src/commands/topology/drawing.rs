//! `likwid-topology -g`: each socket's cores and caches as boxes.

use super::forms::heading;
use super::sections::cache_size;
use crate::layout::joined;
use crate::topology::Topology;

/// What two boxes have between their labels: a blank and a border each, and a blank between them.
const BETWEEN: usize = 5;

/// A label, and how many cores it spans.
type Part = (String, usize);

pub fn sockets(topology: &Topology) -> String {
    let mut text = format!("\n\n{}", heading("Graphical Topology"));
    for (id, cores) in &topology.sockets {
        let mut rows: Vec<Vec<Part>> = vec![cores.iter().map(|it| (joined(it, " "), 1)).collect()];
        for level in &topology.caches {
            let group = |core: &Vec<u32>| level.groups.iter().position(|it| it.contains(&core[0]));
            let runs = cores.chunk_by(|a, b| group(a) == group(b));
            let label = |run: &[Vec<u32>]| cache_size(group(&run[0]).and(level.cache.bytes));
            rows.push(runs.map(|run| (label(run), run.len())).collect());
        }
        text += &format!("Socket {id}:\n{}", boxes(&rows, cores.len()));
    }
    text
}

fn boxes(rows: &[Vec<Part>], cores: usize) -> String {
    let cell = rows.iter().flatten().map(|(label, _)| label.len()).max().unwrap_or(0);
    let width = |span: usize| span * (cell + BETWEEN) - BETWEEN;
    let border = |width: usize| format!("+{}+", "-".repeat(width + 2));
    let label = |(label, span): &Part| {
        let room = width(*span) - label.len();
        format!("| {}{label}{} |", " ".repeat(room.div_ceil(2)), " ".repeat(room / 2))
    };
    let row = |parts: &Vec<Part>| {
        let borders = joined(parts.iter().map(|(_, span)| border(width(*span))), " ");
        format!("| {borders} |\n| {} |\n| {borders} |\n", joined(parts.iter().map(label), " "))
    };
    let frame = border(width(cores) + 4);
    format!("{frame}\n{}{frame}\n", rows.iter().map(row).collect::<String>())
}
