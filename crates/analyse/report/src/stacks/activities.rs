//! Computes the rows of the time in the kernel and of waiting, each at the line that caused it.

use std::collections::BTreeMap;

use eaves_profile::ThreadState;
use eaves_result::{Figure, OpenEnum, Origin};
use indexmap::IndexMap;

use super::counted::{Counted, CountedPath};
use crate::data::{Arrays, enumerated};
use crate::document::{Document, Row, TimeBudget};
use crate::figures::Figures;
use crate::finding::Finding;
use crate::frames::Frames;
use crate::kinds::{ActivityKind, Scope, VerdictKind};

pub const MAX_ACTIVITIES: usize = 100;
const MIN_SHARE: f64 = 0.002;
/// A kind of activity needs this share of the time, and this many seconds, to get a verdict.
const MIN_VERDICT_SHARE: f64 = 0.05;
const MIN_VERDICT_SECONDS: f64 = 0.05;
const KEEP_MEMORY: &str =
    "or let glibc keep it: MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_MAX_=0.";

/// Where an activity belongs. The page faults of a loop are one row, at its line with most of them.
#[derive(PartialEq, Eq, Hash)]
enum Site<'a> {
    Loop(usize),
    Line(&'a str, u32),
    Function(usize),
    Unknown,
}

#[derive(Default)]
struct Total {
    by_frame: BTreeMap<usize, f64>,
    by_thread: BTreeMap<u32, f64>,
    /// The time of page faults, by the code that caused them.
    by_code: BTreeMap<usize, f64>,
    kernel_seconds: f64,
}

impl Total {
    fn seconds(&self) -> f64 {
        self.by_thread.values().sum()
    }
}

fn site<'a>(frames: &Frames<'a>, frame: usize, kind: ActivityKind) -> Option<Site<'a>> {
    let frame = &frames.stacks.frames[frame];
    let in_loop = frame
        .code
        .filter(|&it| kind == ActivityKind::PageFaults && frames.profile.code[it].kind.is_loop());
    let line = frame
        .source
        .file
        .as_deref()
        .zip(frame.source.line)
        .map(|(file, line)| Site::Line(file, line));
    in_loop.map(Site::Loop).or(line).or(frame.function.map(Site::Function))
}

pub fn add_to(frames: &Frames<'_>, counted: &Counted, arrays: &Arrays, document: &mut Document) {
    let mut totals: IndexMap<_, Total> = IndexMap::new();
    for CountedPath { path, seconds, activity } in &counted.paths {
        let Some(activity) = activity else { continue };
        let frame = frames.responsible(path.stack).filter(|_| activity.kind != ActivityKind::Idle);
        let site =
            frame.and_then(|frame| site(frames, frame, activity.kind)).unwrap_or(Site::Unknown);
        let total = totals.entry((activity.kind, &activity.name, site)).or_default();
        frame.into_iter().for_each(|frame| *total.by_frame.entry(frame).or_default() += seconds);
        path.threads
            .iter()
            .for_each(|(&tid, time)| *total.by_thread.entry(tid).or_default() += time.cpu_seconds);
        let leaf = frames
            .stacks
            .frames_of(path.stack)
            .next()
            .filter(|_| path.state == ThreadState::PageFault);
        if let Some(code) = leaf.and_then(|it| frames.stacks.frames[it].code) {
            *total.by_code.entry(code).or_default() += seconds;
        }
        if matches!(path.state, ThreadState::Kernel(_) | ThreadState::PageFault) {
            total.kernel_seconds += seconds;
        }
    }
    let all_seconds = counted.budget.thread_seconds;
    totals.retain(|_, total| total.seconds() > MIN_SHARE * all_seconds);
    totals.sort_by(|_, a, _, b| b.seconds().total_cmp(&a.seconds()));
    for ((kind, name, _), total) in totals.into_iter().take(MAX_ACTIVITIES) {
        let frame = total.by_frame.iter().max_by(|(_, a), (_, b)| a.total_cmp(b));
        let place = frame.and_then(|(&frame, _)| frames.row(frame).place);
        let mut row = Row {
            name: name.clone(),
            scope: Scope::Activity(kind).into(),
            place,
            recycled: arrays.recycled_by(&Vec::from_iter(total.by_code.clone())),
            ..Row::default()
        };
        let mut figures = Figures::default();
        for (name, value) in [
            ("seconds", total.by_thread.values().copied().fold(0.0, f64::max)),
            ("time_share", 100.0 * total.seconds() / all_seconds),
            ("thread_seconds", total.seconds()),
            ("kernel_seconds", total.kernel_seconds),
        ] {
            figures.put(name, Figure::new(value, Origin::Measured));
        }
        figures.finish(&mut row, &mut document.figures);
        document.activities.push(row);
    }
}

/// The share of the time in page faults and in the system calls that map memory, with the waiting that they cause.
fn share_of_new_memory(document: &Document, budget: &TimeBudget) -> f64 {
    let of =
        |kind: ActivityKind| budget.activities.get(&OpenEnum::from(kind)).copied().unwrap_or(0.0);
    let elapsed = document.regions.first().and_then(|it| it.value("seconds"));
    let threads = elapsed.map_or(1.0, |it| budget.thread_seconds / it);
    let (mut own, mut caused) = (of(ActivityKind::PageFaults), 0.0);
    for row in &document.activities {
        if let Some((longest, all)) = row.value("seconds").zip(row.value("thread_seconds"))
            && row.is_about_new_memory()
        {
            own += if row.scope == Scope::Activity(ActivityKind::SystemCall) { all } else { 0.0 };
            caused += (threads * longest - all).max(0.0);
        }
    }
    (own + caused.min(of(ActivityKind::Barrier) + of(ActivityKind::Idle))) / budget.thread_seconds
}

/// Gives the largest row of each costly kind its verdict.
pub fn add_verdicts(document: &mut Document) {
    let Some(budget) = &document.time else { return };
    let new_memory = share_of_new_memory(document, budget);
    for (kind, &seconds) in &budget.activities {
        let is_costly =
            seconds >= MIN_VERDICT_SECONDS.max(MIN_VERDICT_SHARE * budget.thread_seconds);
        let Some(kind) = kind.known().filter(|_| is_costly) else { continue };
        let percent = 100.0 * seconds / budget.thread_seconds;
        let mut rows =
            document.activities.iter_mut().filter(|row| row.scope == Scope::Activity(kind));
        let Some(largest) = rows.next() else { continue };
        let (verdict, title, text) = match kind {
            ActivityKind::PageFaults => (
                VerdictKind::PageFaults,
                "new memory is touched",
                format!(
                    "Page faults take {percent:.0}% of the time, and this line has the most. {}",
                    match enumerated(&largest.recycled) {
                        Some(arrays) => format!(
                            "It writes memory that is freed and allocated again and again: {arrays}. Keep that, {KEEP_MEMORY}"
                        ),
                        None => format!(
                            "Each first touch of a page causes one. If this memory is freed and allocated again, keep it, {KEEP_MEMORY} Otherwise use huge pages."
                        ),
                    }
                ),
            ),
            ActivityKind::Lock => (
                VerdictKind::LockContention,
                "time in locks",
                format!(
                    "Threads spend {percent:.0}% of their time taking and releasing locks, most of it here. Do less work while holding the lock, take it less often, or give each thread data of its own."
                ),
            ),
            _ => continue,
        };
        // Threads that no longer wait for a lock may still have to take turns.
        let saving = (kind == ActivityKind::PageFaults).then_some(1.0);
        largest.verdicts =
            vec![Finding::new(verdict, title, text).saving(saving).into_verdict(new_memory)];
        rows.for_each(|row| row.verdicts.clear());
    }
}
