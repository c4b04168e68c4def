//! Writes the call stacks in the formats of other viewers.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use eaves_report::{CallTree, TreeFrame};
use fxprof_processed_profile::{
    CategoryColor, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, SamplingInterval, Timestamp,
};

use super::format::frame_label;
use crate::render::printable;

/// One line for each stack: its frames from the outermost on, and its time in microseconds.
pub fn folded(tree: &CallTree) -> String {
    let line = |node: usize| {
        let microseconds = Some((1e6 * tree.nodes[node].seconds).round()).filter(|&it| it > 0.0)?;
        // The format has no escapes, and a semicolon ends a frame.
        let label = |frame| printable(&frame_label(frame)).replace([';', '\n'], ",");
        let mut frames: Vec<String> = tree.stack(node).map(label).collect();
        frames.reverse();
        Some(format!("{} {microseconds}\n", frames.join(";")))
    };
    (0..tree.nodes.len()).filter_map(line).collect()
}

/// The timeline in the Firefox Profiler's processed format.
pub fn firefox(tree: &CallTree, command: &str) -> serde_json::Result<Vec<u8>> {
    let interval = tree.timeline.first().map_or(1e-3, |lane| lane.interval_seconds);
    let interval = SamplingInterval::from(Duration::from_secs_f64(interval));
    let mut profile = Profile::new(command, SystemTime::now().into(), interval);
    profile.set_symbolicated(true);
    let at = |seconds: f64| Timestamp::from_millis_since_reference(1e3 * seconds);
    let process = profile.add_process(command, 1, at(0.0));
    let [own, library, other] = [
        ("Program", CategoryColor::Yellow),
        ("Library", CategoryColor::Blue),
        ("Kernel and waiting", CategoryColor::Orange),
    ]
    .map(|(name, colour)| profile.add_category(name, colour));
    for (number, lane) in (1..).zip(&tree.timeline) {
        let thread = profile.add_thread(process, number, at(lane.start_seconds), number == 1);
        profile.set_thread_name(thread, &lane.name);
        profile.add_initial_visible_thread(thread);
        let mut stacks = HashMap::new();
        for (index, &node) in lane.samples.iter().enumerate() {
            let stack = *stacks.entry(node).or_insert_with(|| {
                let info = |frame: &TreeFrame| FrameInfo {
                    frame: Frame::Label(profile.intern_string(&frame_label(frame))),
                    category_pair: if frame.activity().is_some() {
                        other
                    } else if frame.is_own {
                        own
                    } else {
                        library
                    }
                    .into(),
                    flags: FrameFlags::empty(),
                };
                let frames: Vec<FrameInfo> = tree.stack(node).map(info).collect();
                profile.intern_stack_frames(thread, frames.into_iter().rev())
            });
            let works =
                tree.frames[tree.nodes[node].frame].activity().is_none_or(|kind| kind.is_work());
            let cpu = CpuDelta::from_millis(if works { 1e3 * lane.interval_seconds } else { 0.0 });
            profile.add_sample(
                thread,
                at(lane.start_seconds + index as f64 * lane.interval_seconds),
                stack,
                cpu,
                1,
            );
        }
    }
    serde_json::to_vec(&profile)
}
