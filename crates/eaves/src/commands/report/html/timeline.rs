//! Draws what each thread or rank did over the run.

use std::collections::BTreeMap;

use eaves_report::{CallTree, TreeLane};
use indexmap::IndexMap;
use maud::{Markup, html};

use crate::commands::report::format::{amount, frame_label};
use crate::render::svg::{self, Anchor, at, size};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 130.0;
const PLOT_WIDTH: f64 = WIDTH - LEFT - 20.0;
const AXIS_HEIGHT: f64 = 22.0;
/// The number of phases that get a colour. The others share the next.
const COLOURS: usize = 9;
/// A column has about this many samples of a lane, unless there would be too many cells.
const SAMPLES_PER_COLUMN: usize = 16;
const MAX_COLUMNS: usize = 160;
const MAX_CELLS: usize = 4000;

/// A stack's activity, or else the innermost function that is the program's own or a library's.
fn phase(tree: &CallTree, node: usize) -> String {
    let (leaf, stack) = (&tree.frames[tree.nodes[node].frame], tree.stack(node));
    let is_whole =
        |frame: &&eaves_report::TreeFrame| frame.kind != "inlined" && frame.name != "main";
    match leaf.activity() {
        Some(kind) => kind.label().into(),
        None => frame_label(
            stack
                .clone()
                .filter(is_whole)
                .find(|it| it.is_own)
                .or(stack.clone().find(is_whole))
                .unwrap_or(leaf),
        ),
    }
}

fn end_of(lane: &TreeLane) -> f64 {
    lane.start_seconds + lane.samples.len() as f64 * lane.interval_seconds
}

/// Each colour's outline. A column stacks the shares of its samples.
fn outlines(
    lane: &TreeLane,
    colours: &[usize],
    column_seconds: f64,
    column_width: f64,
    height: f64,
) -> BTreeMap<usize, String> {
    let mut cells: BTreeMap<(usize, usize), f64> = BTreeMap::new();
    let column_of = |index: usize| {
        ((lane.start_seconds + (index as f64 + 0.5) * lane.interval_seconds) / column_seconds)
            as usize
    };
    let indices: Vec<usize> = (0..lane.samples.len()).collect();
    for own in indices.chunk_by(|&a, &b| column_of(a) == column_of(b)) {
        own.iter().for_each(|&it| {
            *cells.entry((column_of(it), colours[lane.samples[it]])).or_default() +=
                height / own.len() as f64
        });
    }
    let (mut outlines, mut last, mut filled) = (BTreeMap::<usize, String>::new(), None, 0.0);
    for ((column, colour), own) in cells {
        filled = own + if last.replace(column) == Some(column) { filled } else { 0.0 };
        let (x, y) = (column as f64 * column_width, height - filled);
        *outlines.entry(colour).or_default() +=
            &format!("M{x:.1} {y:.1}h{column_width:.1}v{own:.1}h-{column_width:.1}z");
    }
    outlines
}

pub fn section(tree: &CallTree) -> Markup {
    let phases: Vec<String> = (0..tree.nodes.len()).map(|node| phase(tree, node)).collect();
    let mut seconds: IndexMap<&str, f64> = IndexMap::new();
    phases
        .iter()
        .zip(&tree.nodes)
        .for_each(|(phase, node)| *seconds.entry(phase).or_default() += node.seconds);
    seconds.sort_by(|_, a, _, b| b.total_cmp(a));
    let colours: Vec<usize> = phases
        .iter()
        .map(|it| seconds.get_index_of(&it[..]).unwrap_or(COLOURS).min(COLOURS))
        .collect();
    let names: Vec<&str> =
        seconds.keys().copied().take(COLOURS).chain(["everything else"]).collect();
    let (lanes, end) =
        (&tree.timeline, tree.timeline.iter().map(end_of).fold(f64::MIN_POSITIVE, f64::max));
    let samples = lanes.iter().map(|lane| lane.samples.len()).max().unwrap_or(0);
    let columns =
        (samples / SAMPLES_PER_COLUMN).min(MAX_COLUMNS).min(MAX_CELLS / lanes.len()).max(1) as f64;
    let pitch = (240.0 / lanes.len() as f64).clamp(14.0, 64.0).round();
    let bottom = pitch * lanes.len() as f64;
    let shapes = html! {
        @for (number, lane) in lanes.iter().enumerate() {
            @let top = pitch * number as f64;
            (svg::text("tick", at(LEFT - 8.0, top + pitch / 2.0 + 3.0), Anchor::End, &lane.name))
            (svg::transformed(at(LEFT, top), 0.0, html! {
                @for (colour, outline) in outlines(lane, &colours, end / columns, PLOT_WIDTH / columns, pitch - 3.0) {
                    path data-colour=(colour) d=(outline) { title { (names[colour]) } }
                }
            }))
        }
        @for part in [0.0, 0.25, 0.5, 0.75, 1.0] {
            (svg::text("tick", at(LEFT + part * PLOT_WIDTH, bottom + 14.0), Anchor::Middle, &amount(part * end, "s")))
        }
    };
    html! {
        p.hint { "Each column shows how a thread divided that part of the run. The time of the windows is left out." }
        ul.legend { @for (colour, name) in names.iter().enumerate().take(seconds.len()) { li data-colour=(colour) { (name) } } }
        figure.timeline { (svg::inline("img", "Timeline of the threads", size(WIDTH, bottom + AXIS_HEIGHT), shapes)) }
    }
}
