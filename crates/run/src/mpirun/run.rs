//! Runs a planned job, and returns its merged result before the launcher has to end.

use std::path::PathBuf;

use eaves_mpi::supervise::{FinishedJob, JobSpec};

use super::collect::{Collected, Collector, RankError};
use super::partial::PartialResults;
use super::plan::Plan;
use super::request::{OWN_FAILURE, Task};
use crate::Warn;
use crate::ranks_merger::JobResult;

/// How the ranks' results are collected, which depends on where the job's result will go.
#[derive(Debug, Clone, Default)]
pub struct Collection {
    /// Whether the job gets a row for each thread. Those rows take most of the memory.
    pub keeps_threads: bool,
    /// The file beside which interim results are saved. The default is the working directory.
    pub save_beside: Option<PathBuf>,
    /// Whether to wait until the launcher has relayed all of the programs' output, so that a result
    /// on a standard stream follows it. After a signal there is no time for that.
    pub waits_for_output: bool,
}

/// What a job has produced once all its ranks have reported or gone.
pub struct Outcome {
    /// The merged result. It is `None` if the job was only placed, or if no rank had a result.
    pub job: Option<JobResult>,
    /// The failures of eaves itself on the ranks, each listed once.
    pub errors: Vec<RankError>,
    /// The warnings of a job without a result. Otherwise they are in `job`.
    pub warnings: Vec<String>,
    pub teardown: Teardown,
}

/// Protects a job's results until they have been written. While it lives, signals cannot end eaves,
/// failed ranks wait so that they can save their own results, and interim results stay on disk.
#[must_use = "dropping it kills the launcher"]
pub struct Teardown {
    finished: FinishedJob,
    /// The interim results, if the merged result makes them redundant.
    redundant: Option<PartialResults>,
    lacks_results: bool,
}

impl Plan {
    /// Whether some ranks will run on the host of this process.
    pub fn uses_this_host(&self) -> bool {
        self.has_local_ranks
    }

    /// Starts the job, and waits for every rank's result. The programs get the standard streams.
    pub fn run(self, collection: Collection, warn: Warn) -> anyhow::Result<Outcome> {
        let job = JobSpec {
            coordinator: &self.coordinator,
            invocation: &self.invocation,
            hosts: &self.hosts,
            work: &serde_json::to_vec(&self.work)?,
            needs_pmi: self.needs_pmi,
            grace: self.grace,
        };
        let mut partial = PartialResults::beside(collection.save_beside.as_deref());
        let mut collector = Collector::new(collection.keeps_threads, &mut partial, warn);
        let mut finished =
            job.run(|rank, status, report| collector.receive(rank, status, report))?;
        if collection.waits_for_output && !finished.is_urgent() {
            finished.wait_for_launcher()?;
        }
        let Collected { job, errors, warnings } = collector.finish(finished.ended());
        let is_complete = job.as_ref().is_some_and(JobResult::is_complete);
        let teardown = Teardown {
            finished,
            redundant: job.is_some().then_some(partial),
            lacks_results: !matches!(self.work.task, Task::Pin { .. }) && !is_complete,
        };
        Ok(Outcome { job, errors, warnings, teardown })
    }
}

impl Teardown {
    /// Call it once the result has been written. It waits for the launcher, and returns the status
    /// of the first rank that failed, or else the launcher's, or else 125 if a result is missing.
    pub fn finish(mut self) -> anyhow::Result<u8> {
        if let Some(partial) = self.redundant {
            partial.remove();
        }
        let status = self.finished.wait_for_launcher()?;
        Ok(if status == 0 && self.lacks_results { OWN_FAILURE } else { status })
    }
}
