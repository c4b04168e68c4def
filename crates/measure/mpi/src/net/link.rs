//! A rank's connection to its head.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::socket::{setsockopt, sockopt};

use super::ticket::{TICKET, Ticket, WORD_BYTES};
use super::{HEADER_BYTES, ToHead, ToRank, VERSION, frame, lengths};
use crate::rank::{host_name, shield};

const PATIENCE: Duration = Duration::from_secs(45);
/// Before the next address is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);
/// So that a firewall does not forget the connection during a long run.
const KEEPALIVE_SECONDS: u32 = 120;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error(
        "{TICKET} did not reach this process\n  fix: start it with `eaves mpirun`, and let the launcher pass that variable on"
    )]
    NoTicket,
    #[error("the eaves on {host} is version {VERSION}, and the one that started the job {0}\n  fix: install the same one on every host", host = host_name())]
    Version(String),
    #[error("{host} cannot reach `eaves mpirun` on port {port}: {causes}\n  fix: name an address that it can reach with --address, or have the launcher start `eaves stat -o FILE`", host = host_name())]
    Unreachable { port: u16, causes: String },
}

pub struct Link(TcpStream);

impl Link {
    pub fn connect() -> Result<Self, LinkError> {
        let ticket = crate::variable(TICKET)
            .as_deref()
            .and_then(Ticket::parse)
            .ok_or(LinkError::NoTicket)?;
        if ticket.version != VERSION {
            return Err(LinkError::Version(ticket.version));
        }
        let (sender, attempts) = mpsc::channel();
        let mut causes = Vec::new();
        let mut accept = |(address, attempt): (String, io::Result<TcpStream>)| {
            let answered = attempt
                .and_then(|mut stream| stream.write_all(ticket.answer.as_bytes()).map(|()| stream));
            answered.inspect_err(|cause| causes.push(format!("{address}: {cause}"))).ok().map(Self)
        };
        for address in &ticket.addresses {
            let (sender, address, greeting) =
                (sender.clone(), address.clone(), ticket.greeting.clone());
            spawn_deaf(move || {
                drop(sender.send((address.clone(), greeted(&address, ticket.port, &greeting))))
            });
            if let Some(link) = attempts.recv_timeout(HEAD_START).ok().and_then(&mut accept) {
                return Ok(link);
            }
        }
        drop(sender);
        let link = attempts.into_iter().find_map(accept);
        link.ok_or_else(|| LinkError::Unreachable { port: ticket.port, causes: causes.join("; ") })
    }

    pub fn send(&self, message: &ToHead, payload: &[u8]) -> io::Result<()> {
        (&self.0).write_all(&frame(message, payload)?)
    }

    /// Waits for the next message, and returns it with its payload. A message that this eaves does
    /// not understand is an error of the kind `InvalidData`.
    pub fn receive(&self) -> io::Result<(ToRank, Vec<u8>)> {
        let mut header = [0; HEADER_BYTES];
        (&self.0).read_exact(&mut header)?;
        let [mut message, mut payload] = lengths(&header).map(|length| vec![0; length]);
        (&self.0).read_exact(&mut message)?;
        (&self.0).read_exact(&mut payload)?;
        Ok((serde_json::from_slice(&message)?, payload))
    }

    /// Passes the head's signals to the program. The thread gives true once the head lets this rank
    /// leave, and false if the head is gone.
    pub fn obey(&self) -> io::Result<JoinHandle<bool>> {
        let link = Self(self.0.try_clone()?);
        Ok(spawn_deaf(move || {
            loop {
                match link.receive() {
                    Ok((ToRank::Signal(number), _)) => {
                        Signal::try_from(number).into_iter().for_each(shield::signal_program)
                    }
                    other => return other.is_ok(),
                }
            }
        }))
    }
}

/// Another host may have the same private address, so nothing is said before the greeting is right.
fn greeted(address: &str, port: u16, greeting: &str) -> io::Result<TcpStream> {
    let target = (address, port).to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
    let mut stream = TcpStream::connect_timeout(&target, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut heard = [0; WORD_BYTES];
    stream.read_exact(&mut heard)?;
    if heard != greeting.as_bytes() {
        return Err(io::Error::other("something else answers there"));
    }
    stream.set_read_timeout(None)?;
    stream.set_nodelay(true)?;
    setsockopt(&stream, sockopt::KeepAlive, &true)?;
    setsockopt(&stream, sockopt::TcpKeepIdle, &KEEPALIVE_SECONDS)?;
    Ok(stream)
}

/// Signals are for the main thread, which passes them on.
fn spawn_deaf<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let thread = std::thread::spawn(work);
    let _ = before.and_then(|mask| mask.thread_set_mask());
    thread
}
