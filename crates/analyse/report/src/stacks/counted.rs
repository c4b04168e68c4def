//! The paths that a report divides the time among, each with its activity.

use std::collections::{BTreeMap, BTreeSet};

use eaves_profile::{Path, Role, Sampling, ThreadState};

use super::activity::{self, Activity};
use crate::document::TimeBudget;
use crate::frames::Frames;
use crate::kinds::ActivityKind;

/// A thread that works for a smaller share of its life is idle, unless it waits in the program's own code.
const MIN_WORKING_SHARE: f64 = 0.01;

pub struct CountedPath {
    /// The path without the idle threads.
    pub path: Path,
    pub seconds: f64,
    pub activity: Option<Activity>,
}

pub struct Counted {
    /// These are in the order of the profile's paths.
    pub paths: Vec<CountedPath>,
    pub idle_threads: BTreeSet<u32>,
    pub budget: TimeBudget,
}

#[derive(Default)]
struct Life {
    seconds: f64,
    working_seconds: f64,
    /// Its sleep in the program's own code.
    own_seconds: f64,
}

impl Counted {
    pub fn of(sampling: &Sampling, frames: &Frames<'_>) -> Self {
        let counted = |path: &Path| CountedPath {
            path: path.clone(),
            seconds: 0.0,
            activity: activity::of(path, frames),
        };
        let mut paths: Vec<CountedPath> = sampling.stacks.paths.iter().map(counted).collect();
        let idle_threads = idle_threads(&paths, frames);
        let mut budget = TimeBudget {
            idle_threads: idle_threads.len(),
            computing_seconds: sampling.unattributed_seconds,
            ..TimeBudget::default()
        };
        for CountedPath { path, seconds, activity } in &mut paths {
            path.threads.retain(|tid, _| !idle_threads.contains(tid));
            *seconds = path.seconds();
            let root =
                frames.stacks.frames_of(path.stack).last().and_then(|root| frames.role(root));
            match activity {
                // Libraries and runtimes start many threads unasked, and their sleep would drown all else.
                Some(Activity { kind: ActivityKind::Idle, .. })
                    if root != Some(Role::OpenMp) && path.state != ThreadState::User =>
                {
                    budget.sleeping_pool_seconds += std::mem::take(seconds);
                    path.threads.values_mut().for_each(|time| *time = Default::default());
                }
                Some(activity) => {
                    *budget.activities.entry(activity.kind.into()).or_default() += *seconds
                }
                None => budget.computing_seconds += *seconds,
            }
        }
        budget.activities.retain(|_, seconds| *seconds > 0.0);
        budget.activities.sort_by(|_, a, _, b| b.total_cmp(a));
        budget.thread_seconds = budget.computing_seconds + budget.activities.values().sum::<f64>();
        Self { paths, idle_threads, budget }
    }
}

fn idle_threads(paths: &[CountedPath], frames: &Frames<'_>) -> BTreeSet<u32> {
    let mut lives: BTreeMap<u32, Life> = BTreeMap::new();
    for CountedPath { path, activity, .. } in paths {
        let works = activity.as_ref().is_none_or(|it| it.kind.is_work())
            && !matches!(path.state, ThreadState::Asleep(_));
        let is_own = frames.stacks.frames_of(path.stack).any(|frame| frames.is_own(frame));
        for (&tid, time) in &path.threads {
            let life = lives.entry(tid).or_default();
            life.seconds += time.cpu_seconds;
            life.working_seconds += if works { time.cpu_seconds } else { 0.0 };
            life.own_seconds += if is_own { time.cpu_seconds } else { 0.0 };
        }
    }
    let is_idle = |life: &Life| {
        life.working_seconds < MIN_WORKING_SHARE * life.seconds
            && life.own_seconds < life.seconds / 2.0
    };
    // A program that hardly works at all has only its sleep to show.
    let longest = lives.values().map(|life| life.seconds).fold(0.0, f64::max);
    let active: f64 = lives.values().filter(|life| !is_idle(life)).map(|life| life.seconds).sum();
    let kept = lives
        .iter()
        .find(|(_, life)| active < longest / 2.0 && life.seconds > longest / 2.0)
        .map(|(&tid, _)| tid);
    lives
        .iter()
        .filter(|&(&tid, life)| is_idle(life) && Some(tid) != kept)
        .map(|(&tid, _)| tid)
        .collect()
}
