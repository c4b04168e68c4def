//! `--save-after`: keeps the result so far where the final one will go.

use std::time::Duration;

use anyhow::ensure;

use super::{Args, Counted};
use crate::output::{Output, Stream, print_warnings};
use eaves_run::rank;

/// A scheduler's time limit kills eaves along with its rank.
const FOR_A_RANK: Duration = Duration::from_secs(30);

/// When to save first, if at all.
pub fn first(args: &Args, output: &Output) -> anyhow::Result<Option<Duration>> {
    let is_possible = output.is_json()
        && (output.replaced_file().is_some() || rank::has_a_head())
        && args.timeline.period.is_none()
        && args.watched().is_none();
    ensure!(
        is_possible || args.save_after.is_none(),
        "--save-after keeps a program's result in a JSON file\n  fix: add -o FILE.json"
    );
    let default = rank::current().map(|_| FOR_A_RANK);
    Ok(args.save_after.or(default).filter(|_| is_possible))
}

/// False if it has failed, which must not disturb the run.
pub fn save(args: &Args, report: &Counted) -> bool {
    let saved = args.output.open(Stream::Stderr).and_then(|output| output.write_or_drop(report));
    let saved = saved.and_then(|()| rank::tell_head_of_report());
    if let Err(error) = &saved {
        print_warnings(&[format!("the result so far is no longer saved: {error:#}")]);
    }
    saved.is_ok()
}
