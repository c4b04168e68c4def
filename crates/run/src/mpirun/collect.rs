//! Merges the ranks' results as they arrive, and explains those that are missing.

use std::collections::BTreeMap;

use eaves_job::ranges;
use eaves_mpi::rank::Rank;
use eaves_mpi::supervise::JobOutcome;

use super::partial::PartialResults;
use crate::Warn;
use crate::ranks_merger::{JobResult, RanksMerger};

/// A failure of eaves itself, with all the ranks on which it occurred.
#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", ranges(ranks))]
pub struct RankError {
    pub ranks: Vec<u32>,
    pub message: String,
}

pub struct Collector<'a> {
    merger: RanksMerger,
    partial: &'a mut PartialResults,
    warnings: Vec<String>,
    warn: Warn<'a>,
}

pub struct Collected {
    pub job: Option<JobResult>,
    pub errors: Vec<RankError>,
    /// The warnings that there is no job to hold.
    pub warnings: Vec<String>,
}

impl<'a> Collector<'a> {
    pub fn new(keeps_threads: bool, partial: &'a mut PartialResults, warn: Warn<'a>) -> Self {
        Self { merger: RanksMerger::new(keeps_threads), partial, warnings: Vec::new(), warn }
    }

    /// A report with a status is the rank's final one.
    pub fn receive(&mut self, rank: &Rank, status: Option<u8>, report: &[u8]) {
        if status != Some(0) || self.partial.is_in_use() {
            self.partial.save(rank.rank, report, self.warn);
        }
        if status.is_some() {
            self.merge(rank, report);
        }
    }

    fn merge(&mut self, rank: &Rank, report: &[u8]) {
        let origin = format!("rank {} on {}", rank.rank, rank.host);
        let added = self.merger.add(&origin, &String::from_utf8_lossy(report));
        self.warnings.extend(added.err().map(|error| format!("left out {error}")));
    }

    /// A rank without a final report contributes its last interim one.
    pub fn finish(mut self, ended: &JobOutcome) -> Collected {
        for outcome in ended.ranks.iter().filter(|outcome| outcome.status.is_none()) {
            if let Some(report) = self.partial.latest(outcome.rank.rank) {
                self.merge(&outcome.rank, &report);
            }
        }
        let Self { merger, mut warnings, .. } = self;
        warnings.extend(
            (ended.stopped.iter())
                .map(|why| format!("{why}, so the ranks that were still running were stopped")),
        );
        let mut job = merger.finish(|rank| Some(ended.ranks.get(rank as usize)?.rank.host.clone()));
        match &mut job {
            Some(job) => {
                if let (Some(first), JobResult::Counts(job)) = (ended.first_to_end, &mut *job) {
                    job.note_first_to_end(first);
                }
                job.warnings().append(&mut warnings);
            }
            None => warnings.extend(failures(ended)),
        }
        Collected { job, errors: errors(ended), warnings }
    }
}

fn group_ranks<K: Ord>(entries: impl Iterator<Item = (K, u32)>) -> BTreeMap<K, Vec<u32>> {
    let mut ranks: BTreeMap<K, Vec<u32>> = BTreeMap::new();
    entries.for_each(|(key, rank)| ranks.entry(key).or_default().push(rank));
    ranks
}

fn errors(ended: &JobOutcome) -> Vec<RankError> {
    let errors =
        ended.ranks.iter().filter_map(|outcome| Some((outcome.error.as_ref()?, outcome.rank.rank)));
    let error = |(message, ranks): (&String, _)| RankError { ranks, message: message.clone() };
    group_ranks(errors).into_iter().map(error).collect()
}

/// Names the ranks that failed, for a job that has no result that would name them.
fn failures(ended: &JobOutcome) -> Vec<String> {
    let failed =
        ended.ranks.iter().filter(|outcome| outcome.status != Some(0) && outcome.error.is_none());
    let line = |(status, ranks): (Option<u8>, Vec<u32>)| match status {
        Some(status) => format!("{} ended with status {status}", ranges(&ranks)),
        None => format!("{} never reported back", ranges(&ranks)),
    };
    let by_status = group_ranks(failed.map(|outcome| (outcome.status, outcome.rank.rank)));
    by_status.into_iter().map(line).collect()
}
