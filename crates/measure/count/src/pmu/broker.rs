//! The broker opens the perf events of a run's threads when they ask over a socket.
//! `eaves_shared_counts::broker` describes the protocol.

use std::collections::HashMap;
use std::io::{self, IoSlice, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use eaves_pmu::{CpuClock, Start, Target};
use eaves_result::stat::Scope;
use eaves_shared_counts::MAX_NAME_BYTES;
use eaves_shared_counts::broker::{BrokerRequest, socket_name};
use eaves_sys::os::Task;
use nix::sys::socket::{
    ControlMessage, MsgFlags, Shutdown, getsockopt, sendmsg, shutdown, sockopt,
};

use super::descriptors::{RaisedFileLimit, raise_file_limit};
use super::sockets::{SocketCounters, SocketCounts, SocketReading};
use super::threads::{ThreadCounters, ThreadCounts};
use crate::measurement::RegionKey;
use crate::plan::Plan;

/// Everything that the broker has counted.
#[derive(Default)]
pub(crate) struct BrokerCounts {
    /// Threads that had the same tid come in the order in which they lived.
    pub threads: Vec<ThreadCounts>,
    /// The CPU time of the program and all its descendants, less the time that new threads ran
    /// before they asked for events.
    pub expected_cpu_time: Option<Duration>,
    pub sockets: Arc<SocketCounters>,
    pub whole_run: SocketCounts,
    pub regions: HashMap<RegionKey, RegionWindow>,
}

/// What the uncore units counted while any thread was in a region.
#[derive(Default, Clone)]
pub(crate) struct RegionWindow {
    pub window: SocketCounts,
    processes: usize,
    since: Option<SocketReading>,
}

pub(crate) struct Broker {
    /// A CPU clock that every thread inherits, including those that never ask for events.
    inherited_clock: Option<CpuClock>,
    listener: Arc<UnixListener>,
    server: JoinHandle<()>,
    state: Arc<Mutex<State>>,
    pub sockets: Arc<SocketCounters>,
    start: SocketReading,
    _descriptors: RaisedFileLimit,
}

struct State {
    threads: ThreadCounters,
    /// Whether threads get the descriptors of their events, so that markers can read them.
    sends_descriptors: bool,
    /// The CPU time that new threads used before they asked for events.
    time_before_requests: Duration,
    sockets: Arc<SocketCounters>,
    regions: HashMap<RegionKey, RegionWindow>,
}

fn locked(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Broker {
    /// Counts the held process from its `exec`, and serves its descendants until [`Self::finish`].
    pub fn start(token: u64, plan: &Plan, held_pid: u32, totals_only: bool) -> io::Result<Self> {
        let descriptors = RaisedFileLimit::new();
        let sends_descriptors = plan.request.markers;
        let target = match (totals_only, sends_descriptors) {
            (true, _) => Target::ProcessTree,
            (_, true) => Target::MarkedThread,
            _ => Target::Thread,
        };
        let mut threads = ThreadCounters::new(plan.events.schedule.clone(), target);
        threads.of(Task { pid: held_pid, tid: held_pid }, Start::AtExec);
        let sockets = Arc::new(SocketCounters::start(plan, None));
        let state = Arc::new(Mutex::new(State {
            threads,
            sends_descriptors,
            time_before_requests: Duration::ZERO,
            sockets: Arc::clone(&sockets),
            regions: HashMap::new(),
        }));

        let address = SocketAddr::from_abstract_name(socket_name(token).as_bytes())?;
        let listener = Arc::new(UnixListener::bind_addr(&address)?);
        let (connections, served) = (Arc::clone(&listener), Arc::clone(&state));
        let server = std::thread::Builder::new().spawn(move || {
            for connection in connections.incoming().map_while(Result::ok) {
                // A thread that gets no answer has no counts, and its figures say so.
                let _ = serve(&served, connection);
            }
            // If accepting has failed, this releases the threads that are still waiting.
            let _ = shutdown(connections.as_raw_fd(), Shutdown::Both);
        })?;
        let inherited_clock = CpuClock::open_at_exec(Target::ProcessTree(held_pid)).ok();
        let start = sockets.now();
        Ok(Self {
            inherited_clock,
            listener,
            server,
            state,
            sockets,
            start,
            _descriptors: descriptors,
        })
    }

    /// Every thread's counts so far.
    pub fn threads(&self) -> Vec<ThreadCounts> {
        locked(&self.state).threads.read()
    }

    pub fn so_far(&self) -> BrokerCounts {
        let state = locked(&self.state);
        BrokerCounts {
            threads: state.threads.read(),
            expected_cpu_time: None,
            sockets: Arc::clone(&self.sockets),
            whole_run: self.sockets.now().since(&self.start),
            regions: state.regions.clone(),
        }
    }

    pub fn finish(self) -> BrokerCounts {
        let whole_run = self.sockets.now().since(&self.start);
        let enabled = self.inherited_clock.and_then(|clock| clock.read());
        let _ = shutdown(self.listener.as_raw_fd(), Shutdown::Both);
        self.server.join().expect("serving does not panic");
        let mut state = locked(&self.state);
        BrokerCounts {
            threads: state.threads.read(),
            expected_cpu_time: enabled.map(|time| time.saturating_sub(state.time_before_requests)),
            sockets: self.sockets,
            whole_run,
            regions: std::mem::take(&mut state.regions),
        }
    }
}

fn serve(state: &Mutex<State>, mut connection: UnixStream) -> io::Result<()> {
    let peer = getsockopt(&connection, sockopt::PeerCredentials)?;
    if peer.uid() != nix::unistd::geteuid().as_raw() {
        return Ok(());
    }
    let mut request = [[0; 4]; 4];
    connection.set_read_timeout(Some(Duration::from_secs(10)))?;
    connection.read_exact(request.as_flattened_mut())?;
    let [ask, pid, tid, argument] = request.map(u32::from_ne_bytes);
    // The ids that a process in another pid namespace sends would name other threads here.
    let Some(&ask) = BrokerRequest::ALL.get(ask as usize).filter(|_| peer.pid() as u32 == pid)
    else {
        return Ok(());
    };
    let mut descriptors = Vec::new();
    if ask == BrokerRequest::Events {
        // The descriptors stay open after the lock is released, because only this thread closes
        // any.
        let state = &mut *locked(state);
        state.time_before_requests += Duration::from_nanos(argument.into());
        if let Some(counters) =
            state.threads.of(Task { pid, tid }, Start::Later).filter(|_| state.sends_descriptors)
        {
            descriptors = counters.descriptors();
            raise_file_limit(pid, state.threads.descriptors_of(pid));
        }
    } else {
        let mut name = vec![0; (argument as usize).clamp(1, 1 + MAX_NAME_BYTES)];
        connection.read_exact(&mut name)?;
        let scope = if name.remove(0) == 0 { Scope::Thread } else { Scope::Process };
        let State { regions, sockets, .. } = &mut *locked(state);
        regions.entry(RegionKey { name, scope }).or_default().note(ask, || sockets.now());
    }
    let rights = (!descriptors.is_empty()).then_some(ControlMessage::ScmRights(&descriptors));
    let answer = [IoSlice::new(&[0])];
    sendmsg::<()>(
        connection.as_raw_fd(),
        &answer,
        rights.as_slice(),
        MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    Ok(())
}

impl RegionWindow {
    fn note(&mut self, ask: BrokerRequest, now: impl FnOnce() -> SocketReading) {
        match (ask, self.processes) {
            (BrokerRequest::Enter, 0) => (self.processes, self.since) = (1, Some(now())),
            (BrokerRequest::Enter, _) => self.processes += 1,
            (BrokerRequest::Leave, 2..) => self.processes -= 1,
            (BrokerRequest::Leave, _) => {
                self.processes = 0;
                if let Some(since) = self.since.take() {
                    self.window = now().since(&since).plus(&self.window);
                }
            }
            (BrokerRequest::Reset, _) => {
                self.window = SocketCounts::default();
                self.since = self.since.take().map(|_| now());
            }
            (BrokerRequest::Events, _) => {}
        }
    }

    /// Whether some thread never left the region.
    pub fn is_open(&self) -> bool {
        self.processes != 0
    }
}
