//! Counts what eaves has not started: whole CPUs, a cgroup, or a running process.

mod busy;
mod observer;

use std::time::{Duration, Instant};

use eaves_launch::{Exit, Outcome, Program, Usage};
use eaves_result::OmissionKind;
use eaves_result::stat::Watched;
use nix::sys::signal::{SigSet, Signal};

use crate::companion::{Companion, poll_companion};
use crate::error::{ObserveError, RunError};
use crate::measurement::Measurement;
use crate::pass::is_alive;
use crate::plan::Plan;
use crate::timeline::{IntervalTimer, Timeline};

pub use observer::{Observer, Snapshot};

/// How often to check whether a watched process is still running.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What ends the counting, besides Ctrl-C, SIGTERM and the end of a watched process.
#[derive(Clone, Copy)]
pub enum Until<'a> {
    Interrupted,
    Elapsed(Duration),
    /// A program that eaves starts has ended.
    Ended(&'a Program),
}

/// Counts what the plan's request watches.
pub fn observe<C: Companion>(
    plan: &Plan,
    until: Until<'_>,
    companion: &mut C,
    timeline: Option<Timeline<'_>>,
) -> Result<Measurement, C::Error> {
    let mut held = None;
    if let Until::Ended(program) = until {
        let mut program = program.clone();
        companion.prepare(&mut program)?;
        held = Some(program.hold().map_err(RunError::from)?);
    }
    let interruptions = held.is_none().then(interruptions).transpose().map_err(RunError::from)?;
    let observer = Observer::start(plan).map_err(RunError::from)?;
    let first = observer.snapshot();
    let (mut timer, mut latest) = (IntervalTimer::start(timeline), None);
    let mut tick = |timer: &mut IntervalTimer<'_>, now: Snapshot| {
        timer.emit(|| observer.between(latest.as_ref().unwrap_or(&first), &now));
        latest = Some(now);
    };

    let (mut outcome, mut warnings) = (None::<Outcome>, Vec::new());
    let last;
    if let Some(held) = held {
        let (pid, mut companion_due) = (held.pid(), Some(Instant::now()));
        companion.attach(pid);
        let poll = || {
            if timer.is_due() {
                tick(&mut timer, observer.snapshot());
            }
            poll_companion(companion, pid, &mut companion_due, timer.next())
        };
        let zombie =
            held.release().and_then(|running| running.wait(poll)).map_err(RunError::from)?;
        last = observer.snapshot();
        warnings = companion.finish(&zombie);
        outcome = Some(zombie.reap().map_err(RunError::from)?);
    } else {
        let end = if let Until::Elapsed(duration) = until {
            Instant::now().checked_add(duration)
        } else {
            None
        };
        let process = if let Some(Watched::Process { pid }) = plan.request.watched {
            Some(pid)
        } else {
            None
        };
        loop {
            let next_poll = Instant::now()
                + if process.is_some() { POLL_INTERVAL } else { Duration::from_secs(3600) };
            let wake = [end, timer.next()].into_iter().flatten().fold(next_poll, Instant::min);
            let pause = wake.saturating_duration_since(Instant::now());
            let is_interrupted =
                interruptions.as_ref().is_some_and(|it| it.recv_timeout(pause).is_ok());
            if is_interrupted
                || end.is_some_and(|end| end <= Instant::now())
                || process.is_some_and(|pid| !is_alive(pid))
            {
                break;
            }
            if timer.is_due() {
                tick(&mut timer, observer.snapshot());
                // The timeline's reader has gone, and nothing else would end the counting.
                if timer.next().is_none() {
                    break;
                }
            }
        }
        last = observer.snapshot();
    }
    let whole = observer.between(&first, &last);
    tick(&mut timer, last);

    warnings.extend(plan.warnings());
    let interruption = outcome.and_then(|outcome| outcome.interruption);
    let (exit, usage) = outcome.map_or((Exit::Code(0), Usage::default()), |it| (it.exit, it.usage));
    Ok(Measurement {
        interruption,
        warnings,
        omissions: interruption.map(|_| OmissionKind::Interrupted.into()).into_iter().collect(),
        ..Measurement::of_one_run(plan.columns(), vec![whole], exit, usage)
    })
}

/// Returns a channel that gets a message at Ctrl-C or SIGTERM. Those signals then no longer end
/// eaves.
fn interruptions() -> Result<std::sync::mpsc::Receiver<()>, ObserveError> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block().map_err(|error| ObserveError::Signals(error.into()))?;
    let (sender, receiver) = std::sync::mpsc::channel();
    let wait = move || while signals.wait().is_ok() && sender.send(()).is_ok() {};
    std::thread::Builder::new().spawn(wait).map_err(ObserveError::Signals)?;
    Ok(receiver)
}
