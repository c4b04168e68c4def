//! `--save-after`: writes the result so far to the place where the final one will go.

use anyhow::ensure;
use eaves_result::Problem;
use eaves_run::stat::Request;

use super::report::StatReport;
use crate::output::{Output, OutputArgs, Stream, print_warning};

/// Whether this run can save interim results. Fails if it cannot, and the user asked for them.
pub fn is_possible(request: &Request, output: &Output) -> anyhow::Result<bool> {
    let is_possible =
        output.is_json() && output.replaced_file().is_some() && request.allows_interim_results();
    ensure!(
        is_possible || request.save_after.is_none(),
        Problem::new("--save-after keeps a program's result in a JSON file", "add -o FILE.json")
    );
    Ok(is_possible)
}

/// Returns false after a failure, which only gives a warning so that the run goes on.
pub fn save(output: &OutputArgs, report: &StatReport) -> bool {
    let saved = output.open(Stream::Stderr).and_then(|output| output.write_or_drop(report));
    if let Err(error) = &saved {
        print_warning(&format!("the result so far is no longer saved: {error:#}"));
    }
    saved.is_ok()
}
