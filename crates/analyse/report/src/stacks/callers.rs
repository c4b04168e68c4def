//! Computes the rows of lines with all that they call.

use eaves_profile::{Frame, FrameKind, ThreadState, Work};
use eaves_result::{Figure, Origin};
use indexmap::IndexMap;

use super::counted::{Counted, CountedPath};
use super::sum::Sum;
use crate::code_rows::{CodeRows, Subject};
use crate::document::Document;
use crate::frames::Frames;
use crate::kinds::Scope;

pub const MAX_CALLERS: usize = 300;
/// A row needs this share of the time, and a tenth of it if the line is the program's own.
const MIN_SHARE: f64 = 0.01;
/// A line is a caller if this share of its time is not in its own instructions.
const MIN_CALLING_SHARE: f64 = 0.1;

/// A line, or a function that has none.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Line(&'a str, u32),
    Function(usize),
}

#[derive(Default)]
struct Caller {
    frame: usize,
    sum: Sum,
    seconds: f64,
    calling_seconds: f64,
    own_seconds: f64,
    kernel_seconds: f64,
    /// The last path that was added, so that a recursive call counts once.
    last_path: Option<usize>,
}

fn key(frame: &Frame) -> Option<Key<'_>> {
    let line = frame
        .source
        .file
        .as_deref()
        .zip(frame.source.line)
        .map(|(file, line)| Key::Line(file, line));
    line.or(frame.function.map(Key::Function))
}

/// How many of a stack's innermost frames are lines within the sampled code. Its counts are not theirs alone.
fn frames_within_code(frames: &Frames<'_>, stack: &[usize], work: Work) -> usize {
    let of = |frame: &usize| &frames.stacks.frames[*frame];
    let in_function = 1 + stack.iter().take_while(|it| of(it).kind == FrameKind::Inlined).count();
    match &frames.profile.code[work.code].source {
        _ if stack.first().is_some_and(|leaf| of(leaf).source.line.is_none()) => 0,
        Some(source) => in_function.saturating_sub(source.inlined_from.len()),
        None => 1,
    }
}

fn sum_by_line<'a>(frames: &Frames<'a>, counted: &Counted) -> Vec<Caller> {
    let mut lines: IndexMap<Key<'a>, usize> = IndexMap::new();
    let mut index_of = |(index, frame): (usize, &'a Frame)| {
        let entry = lines.entry(key(frame)?);
        Some((entry.index(), entry.or_insert(index)).0)
    };
    let indices: Vec<Option<usize>> =
        frames.stacks.frames.iter().enumerate().map(&mut index_of).collect();
    let mut callers: Vec<Caller> =
        lines.into_values().map(|frame| Caller { frame, ..Caller::default() }).collect();
    for (index, CountedPath { path, seconds, activity }) in counted.paths.iter().enumerate() {
        let stack: Vec<usize> = frames.stacks.frames_of(path.stack).collect();
        let work = path.work.filter(|_| activity.is_none());
        let within = work.map_or(0, |work| frames_within_code(frames, &stack, work));
        let is_called_from = |frame: &usize| {
            frames.stacks.frames[*frame].kind == FrameKind::Python
                || work.is_some() && !stack[..within.min(stack.len())].contains(frame)
        };
        if let Some(line) =
            frames.responsible(path.stack).filter(is_called_from).and_then(|frame| indices[frame])
        {
            callers[line].own_seconds += seconds;
        }
        for (depth, line) in
            stack.iter().enumerate().rev().filter_map(|(depth, &it)| Some((depth, indices[it]?)))
        {
            let caller = &mut callers[line];
            if caller.last_path.replace(index) == Some(index) {
                continue;
            }
            caller.seconds += seconds;
            caller.calling_seconds +=
                if depth >= within.max(1) || work.is_none() { *seconds } else { 0.0 };
            if matches!(path.state, ThreadState::Kernel(_) | ThreadState::PageFault) {
                caller.kernel_seconds += seconds;
            }
            match work {
                Some(work) if work.stacks != 0 && depth >= within => {
                    caller.sum.add(path, work, true)
                }
                Some(_) => caller.sum.add_uncounted(path),
                None => path.threads.iter().for_each(|(&tid, it)| {
                    *caller.sum.time.by_thread.entry(tid).or_default() += it.cpu_seconds
                }),
            }
        }
    }
    callers
}

pub fn add_to(
    frames: &Frames<'_>,
    counted: &Counted,
    rows: &CodeRows<'_>,
    document: &mut Document,
) {
    let (mut callers, all_seconds) = (sum_by_line(frames, counted), counted.budget.thread_seconds);
    // The program's own lines are the last to be left out.
    let weight = |it: &Caller| it.seconds * if frames.is_own(it.frame) { 10.0 } else { 1.0 };
    callers.retain(|it| {
        weight(it) > MIN_SHARE * all_seconds && it.calling_seconds >= MIN_CALLING_SHARE * it.seconds
    });
    callers.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    callers.truncate(MAX_CALLERS);
    callers.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    for Caller { frame, sum, seconds, own_seconds, kernel_seconds, .. } in callers {
        let (mut row, counts, time) = (frames.row(frame), &sum.counts(frames.profile), &sum.time);
        row.scope = if frames.stacks.frames[frame].source.line.is_some() {
            Scope::Line
        } else {
            Scope::Function
        }
        .into();
        let mut figures = rows.times(counts, time);
        for (name, value) in [
            ("seconds", time.seconds()),
            ("cpu_seconds", time.sum.cpu_seconds),
            ("time_share", 100.0 * seconds / all_seconds),
            ("own_share", 100.0 * own_seconds / all_seconds),
            ("thread_seconds", seconds),
            ("kernel_seconds", kernel_seconds),
            ("waiting_seconds", (seconds - kernel_seconds - time.sum.cpu_seconds).max(0.0)),
        ] {
            figures.put(
                name,
                rows.no_samples.map_or(Figure::new(value, Origin::Measured), Figure::Unavailable),
            );
        }
        if time.sum.cpu_seconds > 0.0 {
            rows.add_counts(counts, time, &mut figures, &mut row);
            rows.diagnose(Subject { counts, time, code: None, parts: &[] }, &mut figures, &mut row);
        } else {
            figures.remove("cores");
        }
        figures.finish(&mut row, &mut document.figures);
        document.callers.push(row);
    }
}
