//! Lets a caller act alongside each run of the program, for instance to pin its threads.

use std::time::{Duration, Instant};

use eaves_launch::{Program, Zombie};

use crate::error::RunError;
use crate::measurement::Measurement;
use crate::plan::Plan;
use crate::region_watch::RegionWatch;

/// A hook that accompanies each run of the program, such as thread placement or a sampler.
pub trait Companion {
    type Error: From<RunError>;

    /// Called before the runs of one plan.
    fn begin(&mut self, _plan: &Plan) {}
    /// Adjusts the program before it is started.
    fn prepare(&mut self, program: &mut Program) -> Result<(), Self::Error>;
    /// Called when the process exists and has not yet called `exec`.
    fn attach(&mut self, _pid: u32) {}
    /// Called before [`Self::attach`].
    fn watch_regions(&mut self, _regions: RegionWatch) {}
    /// Called while the program runs. Returns the time until the next call, or `None` for no more
    /// calls.
    fn poll(&mut self, pid: u32) -> Option<Duration>;
    /// Called when the program has ended and before it is reaped. Returns warnings.
    fn finish(&mut self, zombie: &Zombie) -> Vec<String>;
    /// Called with the result of those runs, to add what the companion has found.
    fn complete(&mut self, _plan: &Plan, _measurement: &mut Measurement) {}
}

/// The companion that does nothing.
impl Companion for () {
    type Error = RunError;

    fn prepare(&mut self, _: &mut Program) -> Result<(), RunError> {
        Ok(())
    }

    fn poll(&mut self, _: u32) -> Option<Duration> {
        None
    }

    fn finish(&mut self, _: &Zombie) -> Vec<String> {
        Vec::new()
    }
}

/// Polls the companion if it is due. Returns the time until it is due again, or until `other` if
/// that is sooner.
pub fn poll_companion(
    companion: &mut impl Companion,
    pid: u32,
    due: &mut Option<Instant>,
    other: Option<Instant>,
) -> Option<Duration> {
    if due.is_some_and(|due| due <= Instant::now()) {
        *due = companion.poll(pid).map(|pause| Instant::now() + pause);
    }
    [*due, other]
        .into_iter()
        .flatten()
        .min()
        .map(|next| next.saturating_duration_since(Instant::now()))
}
