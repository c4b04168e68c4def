//! `likwid-topology -g`: draws each socket's cores and caches as boxes.

use super::formats::heading;
use super::sections::cache_size;
use crate::layout::joined;
use crate::topology::{Socket, Topology};

/// The columns between the labels of two boxes: a space and a border for each, and a space between
/// the borders.
const BETWEEN: usize = 5;

struct LabelledBox {
    label: String,
    /// The number of cores that the box spans.
    span: usize,
}

pub fn sockets(topology: &Topology) -> String {
    let mut text = format!("\n\n{}", heading("Graphical Topology"));
    for Socket { id, cores } in &topology.sockets {
        let mut rows: Vec<Vec<LabelledBox>> =
            vec![cores.iter().map(|it| LabelledBox { label: joined(it, " "), span: 1 }).collect()];
        for level in &topology.caches {
            let group = |core: &Vec<u32>| level.groups.iter().position(|it| it.contains(&core[0]));
            let runs = cores.chunk_by(|a, b| group(a) == group(b));
            let label = |run: &[Vec<u32>]| cache_size(group(&run[0]).and(level.cache.bytes));
            rows.push(runs.map(|run| LabelledBox { label: label(run), span: run.len() }).collect());
        }
        text += &format!("Socket {id}:\n{}", boxes(&rows, cores.len()));
    }
    text
}

fn boxes(rows: &[Vec<LabelledBox>], cores: usize) -> String {
    let cell = rows.iter().flatten().map(|it| it.label.len()).max().unwrap_or(0);
    let width = |span: usize| span * (cell + BETWEEN) - BETWEEN;
    let border = |width: usize| format!("+{}+", "-".repeat(width + 2));
    let label = |LabelledBox { label, span }: &LabelledBox| {
        let room = width(*span) - label.len();
        format!("| {}{label}{} |", " ".repeat(room.div_ceil(2)), " ".repeat(room / 2))
    };
    let row = |parts: &Vec<LabelledBox>| {
        let borders = joined(parts.iter().map(|it| border(width(it.span))), " ");
        format!("| {borders} |\n| {} |\n| {borders} |\n", joined(parts.iter().map(label), " "))
    };
    let frame = border(width(cores) + 4);
    format!("{frame}\n{}{frame}\n", rows.iter().map(row).collect::<String>())
}
