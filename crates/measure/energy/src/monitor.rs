//! Running totals of energy, which a background thread keeps up to date and any thread may read.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use eaves_access::Unavailable;
use eaves_result::Problem;
use eaves_topo::Root;
use nix::sys::signal::{SigSet, SigmaskHow};

use crate::domain::{Domain, Scope, Source};
use crate::meter::Meter;

/// The energy that each scope has used since a [`Monitor`] started.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals(BTreeMap<Scope, Total>);

#[derive(Debug, Clone, Default, PartialEq)]
struct Total {
    joules: f64,
    /// The number of intervals that `joules` lacks. A difference is valid only if none lies within it.
    failures: u64,
    last_failure: Option<Problem>,
}

impl Totals {
    /// The joules that each scope used between two readings. A counter that is not connected gives
    /// zero, and so may a very short interval.
    pub fn since(&self, earlier: &Self) -> BTreeMap<Scope, Result<f64, Problem>> {
        let difference = |(scope, now): (&Scope, &Total)| {
            let before = earlier.0.get(scope).cloned().unwrap_or_default();
            let joules = match &now.last_failure {
                Some(problem) if now.failures != before.failures => Err(problem.clone()),
                _ => Ok(now.joules - before.joules),
            };
            (scope.clone(), joules)
        };
        self.0.iter().map(difference).collect()
    }

    fn add_lap(&mut self, meter: &mut Meter<'_>) {
        for (scope, joules) in meter.lap_joules(Instant::now()) {
            let total = self.0.entry(scope).or_default();
            match joules {
                Ok(joules) => total.joules += joules,
                Err(problem) => {
                    total.failures += 1;
                    total.last_failure = Some(problem);
                }
            }
        }
    }
}

/// A [`Meter`] on a thread of its own, which polls it often enough that no wrap-around is missed.
pub struct Monitor {
    /// Each query is the channel for its answer. Closing this ends the thread.
    queries: Option<Sender<Sender<Totals>>>,
    thread: Option<JoinHandle<()>>,
    missing_domains: Unavailable,
}

impl Monitor {
    /// Returns once every counter is open.
    pub fn start(root: Root, sources: &[Source]) -> io::Result<Self> {
        let sources = sources.to_vec();
        let (queries, received) = mpsc::channel();
        let (opened, on_opened) = mpsc::channel();
        let work = move || {
            let meter = Meter::live(&root, &sources);
            let _ = opened.send(meter.missing_domains().clone());
            serve(meter, &received);
        };
        // The new thread must leave every signal to the thread that waits for the program.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let thread = std::thread::Builder::new().spawn(work);
        mask.thread_set_mask()?;
        let thread = Some(thread?);
        let missing_domains = on_opened.recv().map_err(io::Error::other)?;
        Ok(Self { queries: Some(queries), thread, missing_domains })
    }

    /// Reads every sensor now.
    pub fn totals(&self) -> Totals {
        let (answer, on_answer) = mpsc::channel();
        let asked = self.queries.as_ref().and_then(|queries| queries.send(answer).ok());
        asked.and_then(|()| on_answer.recv().ok()).expect("the thread lives as long as the monitor")
    }

    /// See [`Meter::why_missing`].
    pub fn why_missing(&self, kind: Domain) -> Option<&Problem> {
        self.missing_domains.why(kind.name())
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.queries = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(mut meter: Meter<'_>, queries: &Receiver<Sender<Totals>>) {
    let mut totals = Totals::default();
    loop {
        match queries.recv_timeout(meter.poll_interval().unwrap_or(Duration::MAX)) {
            Ok(answer) => {
                totals.add_lap(&mut meter);
                let _ = answer.send(totals.clone());
            }
            Err(RecvTimeoutError::Timeout) => drop(meter.poll(Instant::now())),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
