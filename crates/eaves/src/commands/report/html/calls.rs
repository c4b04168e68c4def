//! Renders the call stacks as a flame graph and as a tree.

use eaves_report::{CallTree, TreeFrame};
use maud::{Markup, html};

use crate::commands::report::format::{amount, frame_label};
use crate::commands::report::overview::Tree;

/// The percentages of the time that a call needs in the flame graph, in the tree, and to start open there.
const MIN_FLAME_SHARE: f64 = 0.1;
const MIN_TREE_SHARE: f64 = 0.25;
const MIN_OPEN_SHARE: f64 = 10.0;
const MAX_DEPTH: usize = 100;
const MAX_BLOCKS: usize = 5000;

struct Block {
    node: usize,
    depth: usize,
    /// The percentage of the width to its left.
    start: f64,
}

fn class(frame: &TreeFrame) -> &'static str {
    match frame.activity() {
        Some(kind) if kind.is_work() => "kernel",
        Some(_) => "waiting",
        None if frame.kind == "missing" => "missing",
        None if frame.is_own => "own",
        None => "library",
    }
}

/// Lays the calls out row by row, so that the limit on their number cuts off the deepest.
fn blocks(tree: &Tree<'_>) -> Vec<Block> {
    let below = |caller: Option<usize>, depth: usize, start: f64| {
        tree.below(caller, MIN_FLAME_SHARE).scan(start, move |next, node| {
            Some(Block { node, depth, start: std::mem::replace(next, *next + tree.shares[node]) })
        })
    };
    let (mut blocks, mut done): (Vec<Block>, _) = (below(None, 0, 0.0).collect(), 0);
    while let Some(&Block { node, depth, start }) =
        blocks.get(done).filter(|it| it.depth < MAX_DEPTH && blocks.len() < MAX_BLOCKS)
    {
        blocks.extend(below(Some(node), depth + 1, start));
        done += 1;
    }
    blocks
}

pub fn section(tree: &CallTree) -> Markup {
    let tree = Tree::new(tree);
    let blocks = blocks(&tree);
    let rows = blocks.last().map_or(0, |block| block.depth + 1);
    html! {
        p.hint { "Each bar is a function or a line of Python, as wide as its share of the time, above what it calls. Select one to zoom in, and a bar above it to zoom out. Where frames are missing, the stack was too deep, or its code has no usable unwind table." }
        ul.legend.kinds { @for (class, name) in [("own", "your code"), ("library", "libraries"), ("kernel", "kernel"), ("waiting", "waiting")] { li class=(class) { (name) } } }
        p #finder hidden { input #search type="search" placeholder="Search the calls" aria-label="Search the calls"; " " output #found {} " " button #unzoom type="button" hidden { "Show all" } }
        div.flames tabindex="0" role="group" aria-label="Flame graph" { div #flame style={ "--rows:" (rows) } {
            @for Block { node, depth, start } in blocks {
                @let (frame, share) = (tree.frame(node), tree.shares[node]);
                @let full = frame.signature.clone().unwrap_or_else(|| frame_label(frame));
                div class=(class(frame)) style=(format!("--x:{start:.3};--w:{share:.3};--d:{depth}")) title={ (amount(share, "%")) " " (full) " " (frame.place) } { (frame_label(frame)) }
            }
        } }
        details #tree { summary { "Call tree" } (branches(&tree, None, 0)) }
    }
}

fn branches(tree: &Tree<'_>, caller: Option<usize>, depth: usize) -> Markup {
    html! {
        @for node in tree.below(caller, MIN_TREE_SHARE) {
            @let (frame, share) = (tree.frame(node), tree.shares[node]);
            @let line = html! {
                span.number.bar style=(format!("--share:{share:.1}%")) { (amount(share, "%")) } " "
                span.name title=[&frame.signature] { (frame_label(frame)) } @if !frame.is_python() { " " small { (frame.place) } }
            };
            @if depth < MAX_DEPTH && tree.below(Some(node), MIN_TREE_SHARE).next().is_some() {
                details open[share >= MIN_OPEN_SHARE] { summary.call { (line) } (branches(tree, Some(node), depth + 1)) }
            } @else { div.call { (line) } }
        }
    }
}
