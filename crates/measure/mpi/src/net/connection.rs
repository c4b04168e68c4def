//! An agent's connection to the coordinator.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use eaves_result::Problem;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::socket::{setsockopt, sockopt};

use super::contact::{CONTACT_VARIABLE, Contact, TOKEN_BYTES};
use super::message::{HEADER_BYTES, ToAgent, ToCoordinator, VERSION, frame, lengths};
use crate::hosts::host_name;
use crate::rank::process_group;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(45);
/// How long to wait for one address before the next is tried in parallel.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);
/// Keep-alive probes stop a firewall from dropping the connection during a long run.
const KEEPALIVE_SECONDS: u32 = 120;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("{}", Problem::new(format!("{CONTACT_VARIABLE} did not reach this process"), "start it with `eaves mpirun`, and let the launcher pass that variable on"))]
    NoContact,
    #[error("{}", Problem::new(format!("the eaves on {} is version {VERSION}, and the one that started the job is version {theirs}", host_name()), "install the same one on every host"))]
    OtherVersion { theirs: String },
    #[error("{}", Problem::new(format!("{} cannot reach `eaves mpirun` on port {port}: {causes}", host_name()), "name an address that it can reach with --address, or have the launcher start `eaves stat -o FILE`"))]
    Unreachable { port: u16, causes: String },
}

pub struct Connection {
    stream: TcpStream,
}

impl Connection {
    /// Tries all of the coordinator's addresses, and keeps the first that greets correctly.
    pub fn connect() -> Result<Self, ConnectError> {
        let contact = crate::variable(CONTACT_VARIABLE)
            .as_deref()
            .and_then(Contact::parse)
            .ok_or(ConnectError::NoContact)?;
        if contact.version != VERSION {
            return Err(ConnectError::OtherVersion { theirs: contact.version });
        }
        let (sender, attempts) = mpsc::channel();
        let mut causes = Vec::new();
        let mut accept = |(address, attempt): (String, io::Result<TcpStream>)| {
            let answered = attempt.and_then(|mut stream| {
                stream.write_all(contact.answer.as_bytes()).map(|()| stream)
            });
            answered
                .inspect_err(|cause| causes.push(format!("{address}: {cause}")))
                .ok()
                .map(|stream| Self { stream })
        };
        for address in &contact.addresses {
            let (sender, address, greeting) =
                (sender.clone(), address.clone(), contact.greeting.clone());
            spawn_with_signals_blocked(move || {
                drop(sender.send((address.clone(), connect_to(&address, contact.port, &greeting))))
            });
            if let Some(connection) =
                attempts.recv_timeout(ATTEMPT_DELAY).ok().and_then(&mut accept)
            {
                return Ok(connection);
            }
        }
        drop(sender);
        let connection = attempts.into_iter().find_map(accept);
        connection.ok_or_else(|| ConnectError::Unreachable {
            port: contact.port,
            causes: causes.join("; "),
        })
    }

    pub fn send(&self, message: &ToCoordinator, payload: &[u8]) -> io::Result<()> {
        (&self.stream).write_all(&frame(message, payload)?)
    }

    /// Waits for the next message, and returns it with its payload. A message that this eaves does
    /// not understand is an error of the kind `InvalidData`.
    pub fn receive(&self) -> io::Result<(ToAgent, Vec<u8>)> {
        let mut header = [0; HEADER_BYTES];
        (&self.stream).read_exact(&mut header)?;
        let [mut message, mut payload] = lengths(&header).map(|length| vec![0; length]);
        (&self.stream).read_exact(&mut message)?;
        (&self.stream).read_exact(&mut payload)?;
        Ok((serde_json::from_slice(&message)?, payload))
    }

    /// Starts a thread that passes the coordinator's signals to the program. The thread returns true
    /// once the coordinator lets this agent leave, and false if the coordinator has gone.
    pub fn forward_signals(&self) -> io::Result<JoinHandle<bool>> {
        let connection = Self { stream: self.stream.try_clone()? };
        Ok(spawn_with_signals_blocked(move || {
            loop {
                match connection.receive() {
                    Ok((ToAgent::Signal(number), _)) => {
                        Signal::try_from(number).into_iter().for_each(process_group::signal_program)
                    }
                    other => return other.is_ok(),
                }
            }
        }))
    }
}

/// Connects and checks the greeting. Nothing is sent before that, because another host may have the
/// same private address.
fn connect_to(address: &str, port: u16, greeting: &str) -> io::Result<TcpStream> {
    let target = (address, port).to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
    let mut stream = TcpStream::connect_timeout(&target, CONNECT_TIMEOUT)?;
    stream.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    let mut heard = [0; TOKEN_BYTES];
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

/// Signals must reach the main thread, which passes them on.
fn spawn_with_signals_blocked<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let thread = std::thread::spawn(work);
    let _ = before.and_then(|mask| mask.thread_set_mask());
    thread
}
