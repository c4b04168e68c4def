//! A background thread that polls powercap and hwmon often enough that no wrap-around is missed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use eaves_access::HelperConnection;
use eaves_topo::Root;
use nix::sys::signal::{SigSet, SigmaskHow};

use crate::domain::{Domain, Scope};
use crate::meter::Meter;
use crate::totals::FileTotals;

pub(crate) struct Poller {
    /// Each query is the channel for its answer. Closing this ends the thread.
    queries: Option<Sender<Sender<FileTotals>>>,
    thread: Option<JoinHandle<()>>,
    /// The scopes that are polled.
    pub scopes: BTreeSet<Scope>,
}

impl Poller {
    /// Returns once every sensor has been read for the first time.
    pub fn start(root: Root, domains: Vec<Domain>) -> io::Result<Self> {
        let (queries, received) = mpsc::channel();
        let (opened, on_opened) = mpsc::channel();
        let work = move || {
            let helper = Box::new(HelperConnection::default());
            let is_wanted = |domain| domains.contains(&domain);
            let meter = Meter::of_files(&root, helper, &is_wanted, BTreeMap::new());
            let _ = opened.send(meter.scopes());
            serve(meter, &received);
        };
        // The new thread must leave every signal to the thread that waits for the program.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let thread = std::thread::Builder::new().spawn(work);
        mask.thread_set_mask()?;
        let thread = Some(thread?);
        let scopes = on_opened.recv().map_err(io::Error::other)?;
        Ok(Self { queries: Some(queries), thread, scopes })
    }

    /// Reads every sensor now.
    pub fn totals(&self) -> FileTotals {
        let (answer, on_answer) = mpsc::channel();
        let asked = self.queries.as_ref().and_then(|queries| queries.send(answer).ok());
        asked.and_then(|()| on_answer.recv().ok()).expect("the thread lives as long as the poller")
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.queries = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(mut meter: Meter<'_>, queries: &Receiver<Sender<FileTotals>>) {
    let mut totals = FileTotals::new();
    loop {
        match queries.recv_timeout(meter.poll_interval().unwrap_or(Duration::MAX)) {
            Ok(answer) => {
                for (scope, joules) in meter.lap_joules(Instant::now()) {
                    totals.entry(scope).or_default().add(joules);
                }
                let _ = answer.send(totals.clone());
            }
            Err(RecvTimeoutError::Timeout) => drop(meter.poll(Instant::now())),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
