//! Holds a run's events, and answers its threads as `eaves_shared_counts::broker` describes.

use std::collections::HashMap;
use std::io::{self, IoSlice, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use eaves_pmu::{CpuClock, Start, Target};
use eaves_shared_counts::MAX_NAME_BYTES;
use eaves_shared_counts::broker::{Ask, socket_name};
use eaves_sys::os::Task;
use nix::sys::socket::{
    ControlMessage, MsgFlags, Shutdown, getsockopt, sendmsg, shutdown, sockopt,
};

use super::descriptors::{MoreDescriptors, make_room};
use super::sockets::{Moment, Sockets, Window};
use super::threads::{Counted, ThreadCounters};
use crate::measurement::Scope;
use crate::plan::Plan;

#[derive(Default)]
pub(crate) struct Served {
    /// Threads that had the same tid come in the order in which they lived.
    pub threads: Vec<Counted>,
    /// The CPU time of the program and all its descendants, less that in which new threads were
    /// only getting to their request.
    pub to_account_for: Option<Duration>,
    pub sockets: Arc<Sockets>,
    pub whole_run: Window,
    pub regions: HashMap<(Vec<u8>, Scope), Occupied>,
}

/// What the shared units counted while a region had any thread in it.
#[derive(Default, Clone)]
pub(crate) struct Occupied {
    pub window: Window,
    processes: usize,
    since: Option<Moment>,
}

pub(crate) struct Broker {
    /// Inherited by every thread, also by those that never ask.
    everyone: Option<CpuClock>,
    listener: Arc<UnixListener>,
    server: JoinHandle<()>,
    state: Arc<Mutex<State>>,
    pub sockets: Arc<Sockets>,
    start: Moment,
    _descriptors: MoreDescriptors,
}

struct State {
    threads: ThreadCounters,
    lends: bool,
    head_starts: Duration,
    sockets: Arc<Sockets>,
    regions: HashMap<(Vec<u8>, Scope), Occupied>,
}

fn locked(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Broker {
    /// Counts the held process from its `exec`, and serves its descendants until [`Self::finish`].
    pub fn start(token: u64, plan: &Plan, held_pid: u32, totals_only: bool) -> io::Result<Self> {
        let descriptors = MoreDescriptors::new();
        let lends = plan.request.markers;
        let target = match (totals_only, lends) {
            (true, _) => Target::Family,
            (_, true) => Target::MarkedThread,
            _ => Target::Thread,
        };
        let mut threads = ThreadCounters::new(plan.counting.schedule.clone(), target);
        threads.of(Task { pid: held_pid, tid: held_pid }, Start::AtExec);
        let sockets = Arc::new(Sockets::start(plan, None));
        let state = Arc::new(Mutex::new(State {
            threads,
            lends,
            head_starts: Duration::ZERO,
            sockets: Arc::clone(&sockets),
            regions: HashMap::new(),
        }));

        let address = SocketAddr::from_abstract_name(socket_name(token).as_bytes())?;
        let listener = Arc::new(UnixListener::bind_addr(&address)?);
        let (connections, served) = (Arc::clone(&listener), Arc::clone(&state));
        let server = std::thread::Builder::new().spawn(move || {
            for connection in connections.incoming().map_while(Result::ok) {
                // A thread that gets no answer goes without counts, and its figures say so.
                let _ = serve(&served, connection);
            }
            // Turns away whoever is still waiting, should accepting have failed.
            let _ = shutdown(connections.as_raw_fd(), Shutdown::Both);
        })?;
        let everyone = CpuClock::open_at_exec(Target::Family(held_pid)).ok();
        let start = sockets.now();
        Ok(Self { everyone, listener, server, state, sockets, start, _descriptors: descriptors })
    }

    /// Every thread's counts so far.
    pub fn threads(&self) -> Vec<Counted> {
        locked(&self.state).threads.read()
    }

    pub fn so_far(&self) -> Served {
        let state = locked(&self.state);
        Served {
            threads: state.threads.read(),
            to_account_for: None,
            sockets: Arc::clone(&self.sockets),
            whole_run: self.sockets.now().since(&self.start),
            regions: state.regions.clone(),
        }
    }

    pub fn finish(self) -> Served {
        let whole_run = self.sockets.now().since(&self.start);
        let enabled = self.everyone.and_then(|clock| clock.read());
        let _ = shutdown(self.listener.as_raw_fd(), Shutdown::Both);
        self.server.join().expect("serving does not panic");
        let mut state = locked(&self.state);
        Served {
            threads: state.threads.read(),
            to_account_for: enabled.map(|time| time.saturating_sub(state.head_starts)),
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
    // In another pid namespace its numbers mean other threads.
    let Some(&ask) = Ask::ALL.get(ask as usize).filter(|_| peer.pid() as u32 == pid) else {
        return Ok(());
    };
    let mut descriptors = Vec::new();
    if ask == Ask::Events {
        // The descriptors stay open after this: only this thread closes any.
        let state = &mut *locked(state);
        state.head_starts += Duration::from_nanos(argument.into());
        if let Some(counters) =
            state.threads.of(Task { pid, tid }, Start::Later).filter(|_| state.lends)
        {
            descriptors = counters.descriptors();
            make_room(pid, state.threads.lent_to(pid));
        }
    } else {
        let mut name = vec![0; (argument as usize).clamp(1, 1 + MAX_NAME_BYTES)];
        connection.read_exact(&mut name)?;
        let scope = if name.remove(0) == 0 { Scope::Thread } else { Scope::Process };
        let State { regions, sockets, .. } = &mut *locked(state);
        regions.entry((name, scope)).or_default().note(ask, || sockets.now());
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

impl Occupied {
    fn note(&mut self, ask: Ask, now: impl FnOnce() -> Moment) {
        match (ask, self.processes) {
            (Ask::Enter, 0) => (self.processes, self.since) = (1, Some(now())),
            (Ask::Enter, _) => self.processes += 1,
            (Ask::Leave, 2..) => self.processes -= 1,
            (Ask::Leave, _) => {
                self.processes = 0;
                if let Some(since) = self.since.take() {
                    self.window = now().since(&since).plus(&self.window);
                }
            }
            (Ask::Reset, _) => {
                self.window = Window::default();
                self.since = self.since.take().map(|_| now());
            }
            (Ask::Events, _) => {}
        }
    }

    /// Some thread never left it.
    pub fn is_open(&self) -> bool {
        self.processes != 0
    }
}
