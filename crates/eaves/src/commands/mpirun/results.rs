//! Joins the ranks' reports as they come, and writes the job's.

use std::collections::BTreeMap;

use eaves_job::{Merger, ranges};
use eaves_mpi::rank::Rank;
use eaves_mpi::supervise::Ended;

use super::partial::Partial;
use crate::job::JobOutput;
use crate::output::{print_error, print_warnings};

pub struct Results {
    merger: Merger,
    partial: Partial,
    warnings: Vec<String>,
}

impl Results {
    pub fn new(output: &JobOutput) -> Self {
        Self {
            merger: output.merger(),
            partial: Partial::beside(output.replaced_file()),
            warnings: Vec::new(),
        }
    }

    /// A report with a status is the rank's last.
    pub fn take(&mut self, rank: &Rank, status: Option<u8>, report: &[u8]) {
        if status != Some(0) || self.partial.is_in_use() {
            self.partial.keep(rank.rank, report);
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

    /// Gives whether every rank's final result is in it.
    pub fn write(mut self, ended: &Ended, output: JobOutput) -> anyhow::Result<bool> {
        print_errors(ended);
        for member in ended.ranks.iter().filter(|member| member.status.is_none()) {
            if let Some(report) = self.partial.last_of(member.rank.rank) {
                self.merge(&member.rank, &report);
            }
        }
        let Self { merger, partial, mut warnings } = self;
        warnings.extend(
            (ended.stopped.iter())
                .map(|why| format!("{why}, so the ranks that were still running were stopped")),
        );
        let Some(mut job) =
            merger.finish(|rank| Some(ended.ranks.get(rank as usize)?.rank.host.clone()))
        else {
            print_warnings(&[warnings, failures(ended)].concat());
            return Ok(false);
        };
        if let Some(first) = ended.first_to_end {
            job.note_first_to_end(first);
        }
        job.warnings.append(&mut warnings);
        let is_whole = job.complete;
        output.write(job)?;
        partial.remove();
        Ok(is_whole)
    }
}

fn by_rank<K: Ord>(entries: impl Iterator<Item = (K, u32)>) -> BTreeMap<K, Vec<u32>> {
    let mut ranks: BTreeMap<K, Vec<u32>> = BTreeMap::new();
    entries.for_each(|(key, rank)| ranks.entry(key).or_default().push(rank));
    ranks
}

/// Each once, however many ranks had it.
fn print_errors(ended: &Ended) {
    for (error, ranks) in by_rank(
        ended.ranks.iter().filter_map(|member| Some((member.error.as_ref()?, member.rank.rank))),
    ) {
        print_error(&format!("eaves: {}: {error}\n", ranges(&ranks)));
    }
}

/// For a job with no report that would name them.
fn failures(ended: &Ended) -> Vec<String> {
    let failed =
        ended.ranks.iter().filter(|member| member.status != Some(0) && member.error.is_none());
    let line = |(status, ranks): (Option<u8>, Vec<u32>)| match status {
        Some(status) => format!("{} ended with status {status}", ranges(&ranks)),
        None => format!("{} never reported back", ranges(&ranks)),
    };
    by_rank(failed.map(|member| (member.status, member.rank.rank))).into_iter().map(line).collect()
}
