//! Builds the call tree and the timeline of one run.

use std::collections::{BTreeSet, HashMap};

use eaves_result::Named;

use super::counted::{Counted, CountedPath};
use crate::call_tree::{CallTree, TreeBuilder, TreeFrame, TreeLane};
use crate::frames::Frames;

pub fn of(frames: &Frames<'_>, counted: &Counted) -> CallTree {
    let (mut tree, mut in_tree, stacks) = (TreeBuilder::default(), HashMap::new(), frames.stacks);
    let mut add = |CountedPath { path, seconds, activity }: &CountedPath| {
        // An activity stands in for the runtime's frames behind it.
        let hidden = activity.as_ref().map_or(0, |activity| activity.runtime_frames);
        let stack: Vec<usize> = stacks.frames_of(path.stack).skip(hidden).collect();
        let mut all: Vec<usize> = stack
            .iter()
            .rev()
            .map(|&it| *in_tree.entry(it).or_insert_with(|| tree.frame(frames.in_tree(it))))
            .collect();
        all.extend(activity.as_ref().map(|activity| {
            let (name, kind) = (activity.name.clone(), activity.kind.name().into());
            tree.frame(TreeFrame {
                name,
                kind,
                signature: None,
                place: String::new(),
                is_own: false,
            })
        }));
        let (&leaf, callers) = all.split_last()?;
        let caller = callers.iter().fold(None, |caller, &frame| Some(tree.add(caller, frame, 0.0)));
        Some(tree.add(caller, leaf, *seconds))
    };
    let nodes: Vec<Option<usize>> =
        counted.paths.iter().map(|it| (!it.path.threads.is_empty()).then(|| add(it))?).collect();
    let counted_lanes =
        || stacks.lanes.iter().filter(|(tid, _)| !counted.idle_threads.contains(tid));
    let processes =
        Vec::from_iter(counted_lanes().map(|(_, lane)| lane.pid).collect::<BTreeSet<_>>());
    for (number, (_, lane)) in
        counted_lanes().enumerate().filter(|(_, (_, lane))| !lane.samples.is_empty())
    {
        let process = processes.binary_search(&lane.pid).ok().filter(|_| processes.len() > 1);
        tree.timeline.push(TreeLane {
            name: format!(
                "{}thread {number}",
                process.map_or(String::new(), |it| format!("process {it}, "))
            ),
            start_seconds: lane.start as f64 * stacks.interval_seconds,
            interval_seconds: stacks.interval_seconds,
            samples: lane.samples.iter().filter_map(|&path| nodes[path]).collect(),
        });
    }
    tree.finish()
}
