//! The machine as a picture: boxes within boxes, from sockets down to CPUs.

use std::collections::HashMap;
use std::fmt::Write;

use eaves_topo::{Cache, CoreKind, Cpu, IdSet, Machine, Node};

use crate::render::machine_words::{cpu_list, size, title, totals};
use crate::render::{printable, xml_text};

const PADDING: usize = 5;
const LINE_HEIGHT: usize = 15;
/// Of the 11-pixel monospace font, rounded up.
const CHARACTER_WIDTH: usize = 7;
/// A box is laid out about this many times as wide as high.
const ASPECT: usize = 3;

const STYLE: &str = "text{font:11px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c2430}\
rect{stroke:#7a8494;stroke-width:.7}.machine{fill:#fff;stroke:none}.socket{fill:#e4e8ee}\
.die{fill:#d3d9e3}.node{fill:#f8e3c4}.cache{fill:#fafbfc}.core{fill:#cfe2f5}\
.efficiency{fill:#d9d2f0}.cpu{fill:#b9e3bf}.barred{fill:#fff;stroke-dasharray:2 2}";

/// From the outside in, where two things hold the same CPUs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Socket,
    Die,
    Node,
    Cache,
    Core,
}

struct Part {
    rank: Rank,
    class: &'static str,
    label: String,
    cpus: IdSet,
}

#[derive(Default)]
struct Frame {
    class: &'static str,
    lines: Vec<String>,
    /// Each with its offset from this frame's corner.
    inner: Vec<(usize, usize, Frame)>,
    width: usize,
    height: usize,
}

pub fn draw(machine: &Machine) -> String {
    let mut inner = nest(machine, &machine.limits.online, parts(machine));
    let without_cpus = machine.nodes.iter().filter(|n| n.cpus.as_ref().is_none_or(IdSet::is_empty));
    let memory: Vec<Frame> =
        without_cpus.map(|node| Frame::new("node", vec![node_label(node)], Vec::new())).collect();
    if !memory.is_empty() {
        inner.push(Frame::new("socket", vec!["Other memory".into()], memory));
    }
    let whole = Frame::new("machine", heading(machine), inner);
    let (width, height) = (whole.width, whole.height);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\">\n<title>{}</title>\n<style>{STYLE}</style>\n",
        xml_text(&title(machine))
    );
    whole.write(0, 0, &mut svg);
    svg + "</svg>\n"
}

fn heading(machine: &Machine) -> Vec<String> {
    let limits = &machine.limits;
    let mut lines = vec![title(machine), totals(machine)];
    if limits.allowed != limits.online {
        lines.push("Dashed CPUs are not allowed to this process.".into());
    }
    if !limits.offline.is_empty() {
        lines.push(format!("Offline CPUs: {}", cpu_list(&limits.offline)));
    }
    lines.extend(machine.unknown.iter().map(|gap| format!("Unknown: {}", gap.what)));
    lines
}

fn node_label(node: &Node) -> String {
    format!("NUMA node {}: {}", node.id, size(node.memory_bytes))
}

/// Everything that holds CPUs, the largest first.
fn parts(machine: &Machine) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut add = |rank, class, label, cpus: &IdSet| {
        parts.push(Part { rank, class, label, cpus: cpus.clone() });
    };
    let (sockets, dies) = (machine.group_by(|cpu| cpu.socket), machine.group_by(|cpu| cpu.die));
    for (number, cpus) in sockets.values().enumerate() {
        add(Rank::Socket, "socket", format!("Socket S{number}"), cpus);
    }
    for (number, cpus) in dies.iter().filter(|_| dies.len() > sockets.len()) {
        add(Rank::Die, "die", format!("Die D{number}"), cpus);
    }
    for node in &machine.nodes {
        if let Some(cpus) = node.cpus.as_ref().filter(|cpus| !cpus.is_empty()) {
            add(Rank::Node, "node", node_label(node), cpus);
        }
    }
    let mut caches: Vec<&Cache> = machine.caches.iter().collect();
    caches.sort_by_key(|cache| (std::cmp::Reverse(cache.level), cache.kind));
    for cache in caches {
        add(Rank::Cache, "cache", format!("{} {}", cache.name(), size(cache.bytes)), &cache.cpus);
    }
    for ((core, kind), cpus) in machine.group_by(|cpu| Some((cpu.core?, cpu.kind))) {
        let (class, name) = match kind {
            Some(CoreKind::Efficiency) => ("efficiency", "E-core"),
            Some(CoreKind::Performance) => ("core", "P-core"),
            None => ("core", "Core"),
        };
        add(Rank::Core, class, format!("{name} {core}"), &cpus);
    }
    parts.sort_by_key(|part| (std::cmp::Reverse(part.cpus.len()), part.rank));
    parts
}

/// Frames for the outermost of `parts`, each with the parts inside it, and for the CPUs left over.
fn nest(machine: &Machine, cpus: &IdSet, parts: Vec<Part>) -> Vec<Frame> {
    let mut outermost: Vec<(Part, Vec<Part>)> = Vec::new();
    let mut holder: HashMap<u32, usize> = HashMap::new();
    for part in parts {
        let mut holders = part.cpus.iter().map(|cpu| holder.get(&cpu).copied());
        let first = holders.next().flatten();
        let is_within_one = holders.all(|other| other == first);
        match first {
            // Boxes cannot show a part that straddles two others.
            _ if !is_within_one => {}
            Some(index) => outermost[index].1.push(part),
            None => {
                holder.extend(part.cpus.iter().map(|cpu| (cpu, outermost.len())));
                outermost.push((part, Vec::new()));
            }
        }
    }
    outermost.sort_by_key(|(part, _)| {
        let first = part.cpus.first().and_then(|cpu| machine.cpu(cpu));
        first.map(|cpu| (cpu.socket, cpu.id))
    });
    let loose =
        cpus.iter().filter(|cpu| !holder.contains_key(cpu)).filter_map(|id| machine.cpu(id));
    let frames = outermost.into_iter().map(|(part, inside)| frame(machine, part, inside));
    frames.chain(loose.map(cpu_frame)).collect()
}

/// Caches of the same CPUs share one frame, and a core's own caches go into the core's.
fn frame(machine: &Machine, outer: Part, inside: Vec<Part>) -> Frame {
    let merges = |part: &Part| outer.rank == Rank::Cache && part.cpus == outer.cpus;
    let (merged, inside): (Vec<Part>, Vec<Part>) = inside.into_iter().partition(merges);
    let (mut class, mut lines) = (outer.class, vec![outer.label]);
    for part in merged {
        if part.rank == Rank::Core {
            class = part.class;
            lines.insert(0, part.label);
        } else {
            lines.push(part.label);
        }
    }
    Frame::new(class, lines, nest(machine, &outer.cpus, inside))
}

fn cpu_frame(cpu: &Cpu) -> Frame {
    Frame::new(if cpu.allowed { "cpu" } else { "barred" }, vec![cpu.id.to_string()], Vec::new())
}

impl Frame {
    fn new(class: &'static str, lines: Vec<String>, inner: Vec<Frame>) -> Self {
        let characters =
            lines.iter().map(|line| printable(line).chars().count()).max().unwrap_or(0);
        let (mut width, top) =
            (characters * CHARACTER_WIDTH + 2 * PADDING, lines.len() * LINE_HEIGHT + PADDING);
        let row_width = row_width(&inner).max(width);
        let (mut x, mut y, mut height) = (PADDING, top, top);
        let mut placed = Vec::new();
        for frame in inner {
            if x > PADDING && x + frame.width + PADDING > row_width {
                (x, y) = (PADDING, height);
            }
            let right = x + frame.width + PADDING;
            (width, height) = (width.max(right), height.max(y + frame.height + PADDING));
            placed.push((x, y, frame));
            x = right;
        }
        Self { class, lines, inner: placed, width, height }
    }

    fn write(&self, x: usize, y: usize, svg: &mut String) {
        let Self { class, width, height, .. } = self;
        let _ = writeln!(
            svg,
            r#"<rect class="{class}" x="{x}" y="{y}" width="{width}" height="{height}" rx="2"/>"#
        );
        for (index, line) in self.lines.iter().enumerate() {
            let (x, y) = (x + PADDING, y + (index + 1) * LINE_HEIGHT - 1);
            let _ = writeln!(svg, r#"<text x="{x}" y="{y}">{}</text>"#, xml_text(line));
        }
        self.inner.iter().for_each(|(dx, dy, frame)| frame.write(x + dx, y + dy, svg));
    }
}

/// Room for the number of columns that comes closest to [`ASPECT`], preferring full rows.
fn row_width(frames: &[Frame]) -> usize {
    let width = frames.iter().map(|frame| frame.width + PADDING).max().unwrap_or(0);
    let height = frames.iter().map(|frame| frame.height + PADDING).max().unwrap_or(0);
    let badness = |columns: usize| {
        let rows = frames.len().div_ceil(columns);
        let shape = (columns * width) as f64 / (rows * height * ASPECT) as f64;
        shape.ln().abs() + 3.0 * ((rows * columns) as f64 / frames.len() as f64).ln()
    };
    let columns = (1..=frames.len()).min_by(|a, b| badness(*a).total_cmp(&badness(*b)));
    columns.unwrap_or(0) * width + PADDING
}
