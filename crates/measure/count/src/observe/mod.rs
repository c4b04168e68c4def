//! Counting what eaves has not started: whole CPUs, a cgroup, or a process that is running.

mod busy;
mod units;

use std::io;
use std::time::{Duration, Instant};

use eaves_launch::{Exit, Outcome, Program, Usage};
use eaves_sys::os::Task;
use nix::sys::signal::{SigSet, Signal};

use crate::measure::{Companion, poll_beside};
use crate::measurement::Measurement;
use crate::pass::RunError;
use crate::plan::{Plan, Watched};
use crate::timeline::{Ticker, Timeline};
use eaves_result::OmissionKind;

pub use units::{Observer, Snapshot};

/// How often to look whether a watched process is still there.
const GLANCE: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum ObserveError {
    #[error("there is no process {0}")]
    NoProcess(u32),
    #[error(
        "process {0} starts threads faster than eaves can attach to them\n  fix: start it under eaves, or use --cgroup"
    )]
    Restless(u32),
    #[error("cannot open the cgroup {}: {cause}\n  fix: name a directory below /sys/fs/cgroup; /proc/PID/cgroup has a process's", .path.display())]
    NoCgroup { path: std::path::PathBuf, cause: io::Error },
    #[error("cannot wait for Ctrl-C: {0}")]
    Signals(io::Error),
}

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
    let (mut ticker, mut latest) = (Ticker::start(timeline), None);
    let mut tick = |ticker: &mut Ticker<'_>, now: Snapshot| {
        ticker.emit(|| observer.between(latest.as_ref().unwrap_or(&first), &now));
        latest = Some(now);
    };

    let (mut outcome, mut warnings) = (None::<Outcome>, Vec::new());
    let last;
    if let Some(held) = held {
        let (pid, mut companion_due) = (held.pid(), Some(Instant::now()));
        companion.attach(pid);
        let poll = || {
            if ticker.is_due() {
                tick(&mut ticker, observer.snapshot());
            }
            poll_beside(companion, pid, &mut companion_due, ticker.next())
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
            let glance =
                Instant::now() + if process.is_some() { GLANCE } else { Duration::from_secs(3600) };
            let wake = [end, ticker.next()].into_iter().flatten().fold(glance, Instant::min);
            let pause = wake.saturating_duration_since(Instant::now());
            let is_interrupted =
                interruptions.as_ref().is_some_and(|it| it.recv_timeout(pause).is_ok());
            if is_interrupted
                || end.is_some_and(|end| end <= Instant::now())
                || process.is_some_and(has_ended)
            {
                break;
            }
            if ticker.is_due() {
                tick(&mut ticker, observer.snapshot());
                // With nobody reading the timeline, nothing else would end it.
                if ticker.next().is_none() {
                    break;
                }
            }
        }
        last = observer.snapshot();
    }
    let whole = observer.between(&first, &last);
    tick(&mut ticker, last);

    warnings.extend(plan.warnings());
    let interruption = outcome.and_then(|outcome| outcome.interruption);
    Ok(Measurement {
        running_for: None,
        exit: outcome.map_or(Exit::Code(0), |outcome| outcome.exit),
        usage: outcome.map_or(Usage::default(), |outcome| outcome.usage),
        runs: 1,
        same_work: true,
        interruption,
        is_cut_short: false,
        columns: plan.columns(),
        regions: vec![whole],
        warnings,
        omissions: interruption.map(|_| OmissionKind::Interrupted.into()).into_iter().collect(),
        engine: None,
    })
}

pub(crate) fn has_ended(pid: u32) -> bool {
    eaves_launch::threads_of(pid).into_iter().all(Task::has_ended)
}

/// Gets a message at Ctrl-C or SIGTERM, which then no longer end eaves.
fn interruptions() -> Result<std::sync::mpsc::Receiver<()>, ObserveError> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block().map_err(|error| ObserveError::Signals(error.into()))?;
    let (sender, receiver) = std::sync::mpsc::channel();
    let wait = move || while signals.wait().is_ok() && sender.send(()).is_ok() {};
    std::thread::Builder::new().spawn(wait).map_err(ObserveError::Signals)?;
    Ok(receiver)
}
