//! Draws the topology as nested boxes in SVG, from sockets down to CPUs.

use std::collections::HashMap;

use eaves_topo::{Cache, CoreKind, Cpu, IdSet, Machine, Node};
use maud::{Markup, html};

use crate::render::machine::{cpu_list, size, title, totals};
use crate::render::printable;
use crate::render::svg::{self, Anchor, at};

const PADDING: usize = 5;
const LINE_HEIGHT: usize = 15;
/// The width of a character of the 11-pixel monospace font, rounded up.
const CHARACTER_WIDTH: usize = 7;
/// The preferred ratio of a box's width to its height.
const ASPECT: usize = 3;

const STYLE: &str = "text{font:11px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c2430}\
rect{stroke:#7a8494;stroke-width:.7}.machine{fill:#fff;stroke:none}.socket{fill:#e4e8ee}\
.die{fill:#d3d9e3}.node{fill:#f8e3c4}.cache{fill:#fafbfc}.core{fill:#cfe2f5}\
.efficiency{fill:#d9d2f0}.cpu{fill:#b9e3bf}.barred{fill:#fff;stroke-dasharray:2 2}";

/// The nesting order, outermost first, of components that contain the same CPUs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NestingOrder {
    Socket,
    Die,
    Node,
    Cache,
    Core,
}

/// A socket, die, node, cache or core.
struct Component {
    order: NestingOrder,
    class: &'static str,
    label: String,
    cpus: IdSet,
}

/// A box that has been laid out.
#[derive(Default)]
struct Frame {
    class: &'static str,
    lines: Vec<String>,
    inner: Vec<Frame>,
    /// The offset from the corner of the enclosing box.
    x: usize,
    y: usize,
    width: usize,
    height: usize,
}

pub fn draw(machine: &Machine) -> String {
    let mut inner = nest(machine, &machine.limits.online, components(machine));
    let without_cpus = machine.nodes.iter().filter(|n| n.cpus.as_ref().is_none_or(IdSet::is_empty));
    let memory: Vec<Frame> =
        without_cpus.map(|node| Frame::new("node", vec![node_label(node)], Vec::new())).collect();
    if !memory.is_empty() {
        inner.push(Frame::new("socket", vec!["Other memory".into()], memory));
    }
    let whole = Frame::new("machine", heading(machine), inner);
    svg::file(&title(machine), STYLE, whole.size(), whole.shapes(0, 0))
}

fn heading(machine: &Machine) -> Vec<String> {
    let limits = &machine.limits;
    let mut lines = vec![title(machine), totals(machine)];
    if limits.allowed != limits.online {
        lines.push("This process may not use the dashed CPUs.".into());
    }
    if !limits.offline.is_empty() {
        lines.push(format!("Offline CPUs: {}", cpu_list(&limits.offline)));
    }
    lines.extend(machine.unknown.iter().map(|fact| format!("Unknown: {}", fact.what)));
    lines
}

fn node_label(node: &Node) -> String {
    format!("NUMA node {}: {}", node.id, size(node.memory_bytes))
}

/// Lists every component that contains CPUs, the largest first.
fn components(machine: &Machine) -> Vec<Component> {
    let mut components = Vec::new();
    let mut add = |order, class, label, cpus: &IdSet| {
        components.push(Component { order, class, label, cpus: cpus.clone() });
    };
    let (sockets, dies) = (machine.group_by(|cpu| cpu.socket), machine.group_by(|cpu| cpu.die));
    for (number, cpus) in sockets.values().enumerate() {
        add(NestingOrder::Socket, "socket", format!("Socket S{number}"), cpus);
    }
    for (number, cpus) in dies.iter().filter(|_| dies.len() > sockets.len()) {
        add(NestingOrder::Die, "die", format!("Die D{number}"), cpus);
    }
    for node in &machine.nodes {
        if let Some(cpus) = node.cpus.as_ref().filter(|cpus| !cpus.is_empty()) {
            add(NestingOrder::Node, "node", node_label(node), cpus);
        }
    }
    let mut caches: Vec<&Cache> = machine.caches.iter().collect();
    caches.sort_by_key(|cache| (std::cmp::Reverse(cache.level), cache.kind));
    for cache in caches {
        add(
            NestingOrder::Cache,
            "cache",
            format!("{} {}", cache.name(), size(cache.bytes)),
            &cache.cpus,
        );
    }
    for ((core, kind), cpus) in machine.group_by(|cpu| Some((cpu.core?, cpu.kind))) {
        let (class, name) = match kind {
            Some(CoreKind::Efficiency) => ("efficiency", "E-core"),
            Some(CoreKind::Performance) => ("core", "P-core"),
            None => ("core", "Core"),
        };
        add(NestingOrder::Core, class, format!("{name} {core}"), &cpus);
    }
    components.sort_by_key(|component| (std::cmp::Reverse(component.cpus.len()), component.order));
    components
}

/// Makes a box for each outermost component, with the others nested in it, and one for each CPU
/// that is in none.
fn nest(machine: &Machine, cpus: &IdSet, components: Vec<Component>) -> Vec<Frame> {
    let mut outermost: Vec<(Component, Vec<Component>)> = Vec::new();
    let mut container: HashMap<u32, usize> = HashMap::new();
    for component in components {
        let mut containers = component.cpus.iter().map(|cpu| container.get(&cpu).copied());
        let first = containers.next().flatten();
        let is_within_one = containers.all(|other| other == first);
        match first {
            // Nested boxes cannot show a component that overlaps two others.
            _ if !is_within_one => {}
            Some(index) => outermost[index].1.push(component),
            None => {
                container.extend(component.cpus.iter().map(|cpu| (cpu, outermost.len())));
                outermost.push((component, Vec::new()));
            }
        }
    }
    outermost.sort_by_key(|(component, _)| {
        let first = component.cpus.first().and_then(|cpu| machine.cpu(cpu));
        first.map(|cpu| (cpu.socket, cpu.id))
    });
    let loose =
        cpus.iter().filter(|cpu| !container.contains_key(cpu)).filter_map(|id| machine.cpu(id));
    let frames = outermost.into_iter().map(|(component, inside)| frame(machine, component, inside));
    frames.chain(loose.map(cpu_frame)).collect()
}

/// Caches of the same CPUs share one box, and a core's private caches go into the core's box.
fn frame(machine: &Machine, outer: Component, inside: Vec<Component>) -> Frame {
    let merges =
        |component: &Component| outer.order == NestingOrder::Cache && component.cpus == outer.cpus;
    let (merged, inside): (Vec<Component>, Vec<Component>) = inside.into_iter().partition(merges);
    let (mut class, mut lines) = (outer.class, vec![outer.label]);
    for component in merged {
        if component.order == NestingOrder::Core {
            class = component.class;
            lines.insert(0, component.label);
        } else {
            lines.push(component.label);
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
            placed.push(Frame { x, y, ..frame });
            x = right;
        }
        Self { class, lines, inner: placed, x: 0, y: 0, width, height }
    }

    fn size(&self) -> svg::Size {
        svg::size(self.width as f64, self.height as f64)
    }

    /// Draws this box and those inside it, with its corner at `x` and `y`.
    fn shapes(&self, x: usize, y: usize) -> Markup {
        let baseline =
            |line: usize| at((x + PADDING) as f64, (y + (line + 1) * LINE_HEIGHT - 1) as f64);
        html! {
            (svg::rectangle(self.class, at(x as f64, y as f64), self.size()))
            @for (line, text) in self.lines.iter().enumerate() { (svg::text("", baseline(line), Anchor::Start, text)) }
            @for frame in &self.inner { (frame.shapes(x + frame.x, y + frame.y)) }
        }
    }
}

/// The row width whose number of columns comes closest to [`ASPECT`], preferring full rows.
fn row_width(frames: &[Frame]) -> usize {
    let width = frames.iter().map(|frame| frame.width + PADDING).max().unwrap_or(0);
    let height = frames.iter().map(|frame| frame.height + PADDING).max().unwrap_or(0);
    let penalty = |columns: usize| {
        let rows = frames.len().div_ceil(columns);
        let shape = (columns * width) as f64 / (rows * height * ASPECT) as f64;
        shape.ln().abs() + 3.0 * ((rows * columns) as f64 / frames.len() as f64).ln()
    };
    let columns = (1..=frames.len()).min_by(|a, b| penalty(*a).total_cmp(&penalty(*b)));
    columns.unwrap_or(0) * width + PADDING
}
