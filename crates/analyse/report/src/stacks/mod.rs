//! Computes what call stacks add to a report: nests, activities, callers and the call tree.

mod activities;
mod activity;
mod callers;
mod counted;
mod nesting;
mod nests;
mod sum;
mod tree;

use std::collections::BTreeSet;

use eaves_profile::{Profile, Sampling};

pub use self::activities::{MAX_ACTIVITIES, add_verdicts};
pub use self::callers::MAX_CALLERS;
use self::counted::Counted;
use self::nests::Nests;
use crate::code_rows::CodeRows;
use crate::document::Document;
use crate::frames::Frames;
use crate::totals::Totals;

/// A frame with a smaller share of the time is in no row.
const MIN_SHARE: f64 = 0.001;

/// Adds the rows of loops and functions too, because a loop's row depends on its nest.
pub fn add_rows(
    sampling: &Sampling,
    totals: &Totals,
    rows: &CodeRows<'_>,
    document: &mut Document,
) {
    let frames = Frames::new(rows.profile, &sampling.stacks);
    let mut counted = Counted::of(sampling, &frames);
    let nests = Nests::new(&frames, &counted, totals);
    let listed = rows.add_to(&nests.untimed, document);
    let all_seconds =
        if counted.paths.is_empty() { totals.cpu_seconds } else { counted.budget.thread_seconds };
    nests.add_to(rows, &listed, all_seconds, document);
    if counted.budget.thread_seconds > 0.0 && rows.no_samples.is_none() {
        activities::add_to(&frames, &counted, &rows.arrays, document);
        callers::add_to(&frames, &counted, rows, document);
        document.call_tree = Some(tree::of(&frames, &counted));
        document.time = Some(std::mem::take(&mut counted.budget));
        add_verdicts(document);
    }
}

/// The compiled functions and the source files of the frames that have enough time to appear in a row.
pub fn hot_frames(profile: &Profile) -> (BTreeSet<usize>, BTreeSet<String>) {
    let Ok(Sampling { stacks, .. }) = &profile.sampling else { return Default::default() };
    let (mut by_node, mut by_frame) =
        (vec![0.0; stacks.nodes.len()], vec![0.0; stacks.frames.len()]);
    stacks
        .paths
        .iter()
        .for_each(|path| path.stack.into_iter().for_each(|node| by_node[node] += path.seconds()));
    for (index, node) in stacks.nodes.iter().enumerate().rev() {
        by_frame[node.frame] += by_node[index];
        node.caller.into_iter().for_each(|caller| by_node[caller] += by_node[index]);
    }
    let least = MIN_SHARE * profile.usage.user_seconds;
    let hot = || {
        stacks
            .frames
            .iter()
            .zip(&by_frame)
            .filter(|&(_, &seconds)| seconds > least)
            .map(|(frame, _)| frame)
    };
    (
        hot().filter_map(|it| it.function).collect(),
        hot().filter_map(|it| it.source.file.clone()).collect(),
    )
}
