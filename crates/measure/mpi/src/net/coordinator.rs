//! The coordinator's event loop: one thread watches the launcher, its own signals, and the connection
//! of every agent.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use eaves_result::Problem;
use mio::net::{TcpListener, TcpStream};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{Backlog, listen};
use nix::unistd::Pid;

use super::contact::{self, CONTACT_VARIABLE, Contact, TOKEN_BYTES};
use super::message::{ToAgent, ToCoordinator, frame, take_frame};
use crate::launcher::Invocation;

const LISTENER: Token = Token(0);
const SIGNALS: Token = Token(1);
/// How long a launcher gets to clean up after SIGTERM.
const LAUNCHER_GRACE: Duration = Duration::from_secs(5);
const SPARE_DESCRIPTORS: u64 = 64;
const WATCHED_SIGNALS: [Signal; 7] = [
    Signal::SIGCHLD,
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// How the coordinator listens for its agents.
pub struct Coordinator {
    /// Whether all agents are on this host, so that the loopback interface is enough.
    pub is_local: bool,
    /// The only address to listen on. The default is those of all interfaces.
    pub address: Option<String>,
    /// How long to wait for the next agent to connect. Hydra would wait for ever for a host that it
    /// cannot reach.
    pub start_timeout: Duration,
}

/// Identifies an agent's connection.
pub type Peer = Token;

pub enum Event {
    /// A message with its payload.
    Message(Peer, ToCoordinator, Vec<u8>),
    Closed(Peer),
    /// A signal to eaves. One that comes from the terminal has reached the launcher too.
    Signal {
        signal: Signal,
        from_terminal: bool,
    },
    /// The launcher's status, as a shell would give it.
    LauncherEnded(u8),
    Deadline,
}

struct PeerConnection {
    stream: TcpStream,
    has_answered: bool,
    input: Vec<u8>,
    output: VecDeque<u8>,
}

/// A running launcher with the connections of its agents. Dropping it closes those, and ends the
/// launcher if it is still running.
pub struct Session {
    poll: Poll,
    listener: TcpListener,
    signals: SignalFd,
    old_mask: SigSet,
    contact: Contact,
    launcher: Option<Child>,
    _host_file: Option<tempfile::NamedTempFile>,
    connections: HashMap<Peer, PeerConnection>,
    next_token: usize,
    events: VecDeque<Event>,
}

impl Coordinator {
    pub(crate) fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.start_timeout)
    }

    fn listen(&self) -> io::Result<(TcpListener, Contact)> {
        let bind = std::net::TcpListener::bind;
        let (listener, addresses) = match &self.address {
            Some(address) => (std::net::TcpListener::bind((address.as_str(), 0))?, Vec::new()),
            None if self.is_local => (bind((Ipv4Addr::LOCALHOST, 0))?, Vec::new()),
            None => {
                let takes_both = std::fs::read("/proc/sys/net/ipv6/bindv6only")
                    .is_ok_and(|flag| flag.starts_with(b"0"));
                match takes_both.then(|| std::net::TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0))) {
                    Some(Ok(listener)) => (listener, contact::own_addresses(true)?),
                    _ => (bind((Ipv4Addr::UNSPECIFIED, 0))?, contact::own_addresses(false)?),
                }
            }
        };
        // All ranks connect at once.
        listen(&listener, Backlog::MAXALLOWABLE)?;
        listener.set_nonblocking(true)?;
        let bound = listener.local_addr()?;
        let addresses = if addresses.is_empty() { vec![bound.ip().to_string()] } else { addresses };
        Ok((TcpListener::from_std(listener), Contact::new(bound.port(), addresses)?))
    }

    pub(crate) fn launch(
        &self,
        invocation: &Invocation,
        processes: usize,
        stdin: Stdio,
    ) -> io::Result<Session> {
        let failed = |action: &str| {
            let action = action.to_owned();
            move |cause: io::Error| {
                io::Error::new(cause.kind(), format!("cannot {action}: {cause}"))
            }
        };
        let DescriptorLimits { soft, hard } = raise_descriptor_limit(processes as u64)?;
        let (mut listener, contact) = self.listen().map_err(failed("listen for the ranks"))?;
        let poll = Poll::new()?;
        let watched: SigSet = WATCHED_SIGNALS.into_iter().collect();
        let signals =
            SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        poll.registry().register(
            &mut SourceFd(&signals.as_raw_fd()),
            SIGNALS,
            Interest::READABLE,
        )?;

        let (mut command, host_file) = invocation.command()?;
        let old_mask = watched.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // An inherited SIG_IGN would discard the launcher's status.
        // SAFETY: The default action runs no code, and the closure makes only two async-signal-safe
        // calls.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                old_mask.thread_set_mask()?;
                Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)
            });
        }
        let launcher = command.env(CONTACT_VARIABLE, contact.text()).stdin(stdin).spawn();
        let launcher = Some(launcher.map_err(failed(&format!("start {}", invocation.words[0])))?);
        let (connections, events) = Default::default();
        Ok(Session {
            poll,
            listener,
            signals,
            old_mask,
            contact,
            launcher,
            _host_file: host_file,
            connections,
            next_token: 2,
            events,
        })
    }
}

struct DescriptorLimits {
    soft: u64,
    hard: u64,
}

/// Returns the limits that eaves was started with, which the launcher should get too.
fn raise_descriptor_limit(connections: u64) -> io::Result<DescriptorLimits> {
    static ORIGINAL: std::sync::OnceLock<(u64, u64)> = std::sync::OnceLock::new();
    let now = getrlimit(Resource::RLIMIT_NOFILE)?;
    let (soft, hard) = *ORIGINAL.get_or_init(|| now);
    let needed = connections + SPARE_DESCRIPTORS;
    if needed > hard {
        return Err(io::Error::other(Problem::new(
            format!("{connections} ranks need {needed} open files here, and the limit is {hard}"),
            "raise `ulimit -Hn`, or have the launcher start `eaves stat -o FILE`",
        )));
    }
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    Ok(DescriptorLimits { soft, hard })
}

impl Session {
    /// Waits for the next event, or until the deadline.
    pub fn next(&mut self, deadline: Option<Instant>) -> io::Result<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            let mut ready = Events::with_capacity(256);
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            match self.poll.poll(&mut ready, left) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            }
            if ready.is_empty() && left.is_some_and(|left| left.is_zero()) {
                return Ok(Event::Deadline);
            }
            for event in &ready {
                match event.token() {
                    LISTENER => self.accept()?,
                    SIGNALS => self.take_signals()?,
                    peer => self.serve(peer),
                }
            }
        }
    }

    pub fn send(&mut self, peer: Peer, message: &ToAgent) -> io::Result<()> {
        self.send_with(peer, message, &[])
    }

    pub fn send_with(&mut self, peer: Peer, message: &ToAgent, payload: &[u8]) -> io::Result<()> {
        if let Some(connection) = self.connections.get_mut(&peer) {
            connection.output.extend(frame(message, payload)?);
            self.serve(peer);
        }
        Ok(())
    }

    pub fn signal_launcher(&self, signal: Signal) {
        if let Some(launcher) = &self.launcher {
            let _ = kill(Pid::from_raw(launcher.id() as i32), signal);
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        loop {
            let mut stream = match self.listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                // Unrelated clients may have used up the descriptors, and that must not end the job.
                Err(_) => return Ok(()),
            };
            let peer = Token(self.next_token);
            self.next_token += 1;
            self.poll.registry().register(
                &mut stream,
                peer,
                Interest::READABLE | Interest::WRITABLE,
            )?;
            let output = self.contact.greeting.bytes().collect();
            self.connections.insert(
                peer,
                PeerConnection { stream, has_answered: false, input: Vec::new(), output },
            );
        }
    }

    fn take_signals(&mut self) -> io::Result<()> {
        while let Some(info) = self.signals.read_signal()? {
            let signal = Signal::try_from(info.ssi_signo as i32)?;
            if signal != Signal::SIGCHLD {
                // The kernel queues even an ignored signal while it is blocked.
                if !eaves_launch::is_ignored(signal as i32) {
                    self.events.push_back(Event::Signal {
                        signal,
                        from_terminal: info.ssi_code == libc::SI_KERNEL,
                    });
                }
            } else if let Some(status) =
                self.launcher.as_mut().map(Child::try_wait).transpose()?.flatten()
            {
                self.launcher = None;
                let status = status.code().or(status.signal().map(|signal| 128 + signal));
                self.events.push_back(Event::LauncherEnded(status.unwrap_or(1) as u8));
            }
        }
        Ok(())
    }

    fn serve(&mut self, peer: Peer) {
        let Some(connection) = self.connections.get_mut(&peer) else { return };
        let is_blocked = |result: io::Result<()>| {
            result.err().is_none_or(|error| error.kind() == ErrorKind::WouldBlock)
        };
        // Input that has arrived is read even if writing fails.
        let _ = connection.flush();
        let mut is_open = is_blocked(connection.fill(&self.contact.answer));
        while connection.has_answered
            && let Some(frame) = take_frame(&mut connection.input)
        {
            match frame {
                Ok((message, payload)) => {
                    self.events.push_back(Event::Message(peer, message, payload))
                }
                Err(_) => is_open = false,
            }
        }
        if !is_open {
            self.connections.remove(&peer);
            self.events.push_back(Event::Closed(peer));
        }
    }
}

impl PeerConnection {
    fn flush(&mut self) -> io::Result<()> {
        while !self.output.is_empty() {
            let written = self.stream.write(self.output.as_slices().0)?;
            self.output.drain(..written);
        }
        self.output.shrink_to_fit();
        Ok(())
    }

    /// Reads all available input. It always returns an error, which is `WouldBlock` while the
    /// connection is open.
    fn fill(&mut self, answer: &str) -> io::Result<()> {
        if !self.has_answered {
            let missing = TOKEN_BYTES - self.input.len();
            (&self.stream).take(missing as u64).read_to_end(&mut self.input)?;
            if std::mem::take(&mut self.input) != answer.as_bytes() {
                return Err(ErrorKind::PermissionDenied.into());
            }
            self.has_answered = true;
        }
        self.stream.read_to_end(&mut self.input)?;
        Err(ErrorKind::UnexpectedEof.into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.connections.clear();
        self.signal_launcher(Signal::SIGTERM);
        if let Some(launcher) = &mut self.launcher {
            let asked = Instant::now();
            while matches!(launcher.try_wait(), Ok(None)) && asked.elapsed() < LAUNCHER_GRACE {
                std::thread::sleep(Duration::from_millis(10));
            }
            let _ = launcher.kill().and_then(|()| launcher.wait());
        }
        let _ = self.old_mask.thread_set_mask();
    }
}
