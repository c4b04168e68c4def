//! Merges the results of a job's ranks, which are either all counts or all reports.

use eaves_job::{Job, MergeError, Merger};
use eaves_report::{Document, ReportMerger};

/// The merged result of a job.
pub enum JobResult {
    Counts(Box<Job>),
    Report(Box<Document>),
}

impl JobResult {
    pub fn warnings(&mut self) -> &mut Vec<String> {
        match self {
            Self::Counts(job) => &mut job.warnings,
            Self::Report(report) => &mut report.warnings,
        }
    }

    /// Whether every rank has a final result.
    pub fn is_complete(&self) -> bool {
        match self {
            Self::Counts(job) => job.complete,
            Self::Report(report) => report.complete == Some(true),
        }
    }
}

/// The first usable document decides which kind is merged.
pub struct RanksMerger {
    counts: Merger,
    reports: ReportMerger,
    takes_reports: Option<bool>,
}

impl RanksMerger {
    pub fn new(keeps_threads: bool) -> Self {
        Self {
            counts: Merger::new(keeps_threads),
            reports: ReportMerger::default(),
            takes_reports: None,
        }
    }

    pub fn add(&mut self, origin: &str, text: &str) -> Result<(), MergeError> {
        let is_report = self.takes_reports.unwrap_or_else(|| ReportMerger::takes(text));
        let added =
            if is_report { self.reports.add(origin, text) } else { self.counts.add(origin, text) };
        added.inspect(|()| self.takes_reports = Some(is_report))
    }

    /// `host_of` gives the host of a rank that has no result.
    pub fn finish(self, host_of: impl Fn(u32) -> Option<String>) -> Option<JobResult> {
        match self.takes_reports? {
            true => self.reports.finish().map(|report| JobResult::Report(report.into())),
            false => self.counts.finish(host_of).map(|job| JobResult::Counts(job.into())),
        }
    }
}
