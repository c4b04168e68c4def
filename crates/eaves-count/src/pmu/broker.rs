//! Opens one group of events for each thread that asks, as `eaves_ledger::broker` describes.
//!
//! That one group serves the thread's regions and its whole-run total. A second would compete
//! for the counters.

use std::collections::HashMap;
use std::io::{self, IoSlice, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use eaves_ledger::broker::socket_name;
use eaves_ledger::os::Task;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{
    ControlMessage, MsgFlags, Shutdown, getsockopt, sendmsg, shutdown, sockopt,
};

use super::events::{Counts, Event, EventGroup, Options};
use super::probe::{explain, paranoid_level};
use crate::cause::Cause;

/// One thread's counts over its whole life.
pub(crate) struct Counted {
    pub pid: u32,
    pub tid: u32,
    pub counts: Result<Counts, &'static Cause>,
}

#[derive(Default)]
pub(crate) struct Served {
    /// Threads that had the same tid come in the order in which they lived.
    pub threads: Vec<Counted>,
    /// The CPU time of the program and all its descendants, less that in which new threads were
    /// only getting to their request.
    pub to_account_for: Option<Duration>,
}

pub(crate) struct Broker {
    /// Inherited by every thread, also by those that never ask.
    everyone: Option<EventGroup>,
    listener: Arc<UnixListener>,
    server: JoinHandle<Groups>,
    descriptor_limits: Option<(u64, u64)>,
}

impl Broker {
    /// Counts the held process from its `exec`, and serves its descendants until [`Self::finish`].
    pub fn start(
        token: u64,
        events: &[Event],
        held_pid: u32,
        options: Options,
    ) -> io::Result<Self> {
        // The program has been forked already, so it keeps its own limit.
        let descriptor_limits = getrlimit(Resource::RLIMIT_NOFILE).ok();
        descriptor_limits.map(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));

        let mut groups = Groups {
            events: events.to_vec(),
            options,
            open: HashMap::new(),
            ended: Vec::new(),
            next_sweep: 0,
            head_starts: Duration::ZERO,
        };
        groups.of(Task { pid: held_pid, tid: held_pid }, true);
        let listener = Arc::new(UnixListener::bind_addr(&SocketAddr::from_abstract_name(
            socket_name(token).as_bytes(),
        )?)?);
        let connections = Arc::clone(&listener);
        let server = std::thread::Builder::new().spawn(move || {
            for connection in connections.incoming().map_while(Result::ok) {
                // A thread that gets no answer goes without counts, and its figures say so.
                let _ = groups.serve(connection);
            }
            // Turns away whoever is still waiting, should accepting have failed.
            let _ = shutdown(connections.as_raw_fd(), Shutdown::Both);
            groups
        })?;
        let inherited = Options { inherit: true, start_at_exec: true, user_reads: false };
        let everyone = EventGroup::open(&[Event::Dummy], held_pid, inherited).ok();
        Ok(Self { everyone, listener, server, descriptor_limits })
    }

    pub fn finish(self) -> Served {
        let enabled = self
            .everyone
            .and_then(|event| event.read().ok())
            .map(|counts| Duration::from_nanos(counts[0]));
        let _ = shutdown(self.listener.as_raw_fd(), Shutdown::Both);
        let mut groups = self.server.join().expect("serving does not panic");
        groups.close(|_, _| true);
        self.descriptor_limits.map(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft, hard));
        Served {
            threads: groups.ended,
            to_account_for: enabled.map(|time| time.saturating_sub(groups.head_starts)),
        }
    }
}

struct Groups {
    events: Vec<Event>,
    options: Options,
    /// By tid.
    open: HashMap<u32, Open>,
    ended: Vec<Counted>,
    next_sweep: usize,
    head_starts: Duration,
}

struct Open {
    task: Task,
    start_time: Option<u64>,
    group: io::Result<EventGroup>,
}

impl Groups {
    fn serve(&mut self, mut connection: UnixStream) -> io::Result<()> {
        let peer = getsockopt(&connection, sockopt::PeerCredentials)?;
        if peer.uid() != nix::unistd::geteuid().as_raw() {
            return Ok(());
        }
        let mut request = [[0; 4]; 3];
        connection.set_read_timeout(Some(Duration::from_secs(10)))?;
        connection.read_exact(request.as_flattened_mut())?;
        let [pid, tid, head_start] = request.map(u32::from_ne_bytes);
        // In another pid namespace its numbers mean other threads.
        if peer.pid() as u32 != pid {
            return Ok(());
        }
        self.head_starts += Duration::from_nanos(head_start.into());
        let lend = self.options.user_reads;
        let descriptors =
            self.of(Task { pid, tid }, false).filter(|_| lend).map(EventGroup::descriptors);
        let rights = descriptors.as_deref().map(ControlMessage::ScmRights);
        sendmsg::<()>(
            connection.as_raw_fd(),
            &[IoSlice::new(&[0])],
            rights.as_slice(),
            MsgFlags::MSG_NOSIGNAL,
            None,
        )?;
        Ok(())
    }

    /// A thread that asks again, after an `exec`, gets the group that it has.
    fn of(&mut self, task: Task, start_at_exec: bool) -> Option<&EventGroup> {
        let start_time = task.start_time();
        let reused = self.open.get(&task.tid).is_some_and(|open| open.start_time != start_time);
        if reused || self.open.len() >= self.next_sweep {
            self.close(|task, start_time| task.start_time() != start_time);
            self.next_sweep = 16 + self.open.len() * 3 / 2;
        }
        let options = Options { start_at_exec, ..self.options };
        let open =
            || Open { task, start_time, group: EventGroup::open(&self.events, task.tid, options) };
        self.open.entry(task.tid).or_insert_with(open).group.as_ref().ok()
    }

    fn close(&mut self, has_ended: impl Fn(Task, Option<u64>) -> bool) {
        for (_, Open { task, group, .. }) in
            self.open.extract_if(|_, open| has_ended(open.task, open.start_time))
        {
            let counts = group
                .and_then(|group| group.read())
                .map_err(|error| explain(&error, None, paranoid_level()));
            self.ended.push(Counted { pid: task.pid, tid: task.tid, counts });
        }
    }
}
