//! Tells which ranks wait in an MPI call, and which they wait for.
//!
//! The rank that reaches a call last spends least time in it. What every rank spends there is the
//! communication itself.

use eaves_job::ranges;

use crate::document::{Document, RankTime, Row, Verdict};
use crate::kinds::{ActivityKind, Scope, VerdictKind};

/// The waiting in a call must be this share of the job's time.
const MIN_SHARE: f64 = 0.02;
/// A rank is at one end of the spread if it is within this share of it.
const END_SHARE: f64 = 0.25;

pub fn add_verdicts(document: &mut Document) {
    let Some(all_seconds) = document.time.as_ref().map(|time| time.thread_seconds) else { return };
    for row in
        document.activities.iter_mut().filter(|row| row.scope == Scope::Activity(ActivityKind::Mpi))
    {
        row.rank_seconds.sort_keys();
        row.verdicts.extend(verdict(row, &document.ranks, all_seconds));
    }
}

fn verdict(row: &Row, ranks: &[RankTime], all_seconds: f64) -> Option<Verdict> {
    let seconds = |rank: &RankTime| row.rank_seconds.get(&rank.rank).copied().unwrap_or(0.0);
    let (least, most) =
        (ranks.iter().map(seconds).reduce(f64::min)?, ranks.iter().map(seconds).reduce(f64::max)?);
    let waiting: f64 = ranks.iter().map(|rank| seconds(rank) - least).sum();
    // A rank that is in another MPI call meanwhile, as with a send and its receive, is not what the others wait for.
    let least_in_mpi = ranks.iter().filter_map(|rank| rank.mpi_seconds).reduce(f64::min)?;
    let margin = END_SHARE * (most - least);
    let is_late = |rank: &RankTime| {
        seconds(rank) <= least + margin && rank.mpi_seconds <= Some(least_in_mpi + margin)
    };
    let waits = |rank: &RankTime| {
        seconds(rank) >= most - margin && rank.mpi_seconds > Some(least_in_mpi + margin)
    };
    let which = |test: &dyn Fn(&RankTime) -> bool| {
        Vec::from_iter(ranks.iter().filter(|it| test(it)).map(|it| it.rank))
    };
    let (waiters, late) = (which(&waits), which(&is_late));
    (waiting >= MIN_SHARE * all_seconds && !waiters.is_empty() && !late.is_empty()).then_some(())?;
    let working: Vec<f64> = ranks.iter().filter_map(|rank| rank.working_seconds).collect();
    let imbalance = working.iter().copied().fold(0.0, f64::max) * working.len() as f64
        / working.iter().sum::<f64>();
    let text = format!(
        "In {}, {} {} up to {:.2} s for {}. Without the time in MPI, the busiest rank works {imbalance:.2} times as long as the mean. Divide the work more evenly.",
        row.name,
        ranges(&waiters),
        if waiters.len() == 1 { "waits" } else { "wait" },
        most - least,
        ranges(&late),
    );
    Some(Verdict {
        flags: None,
        gain: None,
        kind: VerdictKind::Imbalance.into(),
        title: "ranks wait for each other".into(),
        text,
    })
}
