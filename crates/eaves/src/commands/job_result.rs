//! Writes the result of `eaves mpirun` or `eaves merge`, which is either counts or a report.

use eaves_run::JobResult;

use super::report::ReportOutput;
use crate::job::JobOutput;

pub fn write(output: JobOutput, result: JobResult) -> anyhow::Result<()> {
    match result {
        JobResult::Counts(job) => output.write(*job),
        JobResult::Report(report) => {
            let (output, page) = output.into_parts();
            ReportOutput { output, page, saved: None, stacks: [None, None] }.write(*report)
        }
    }
}
