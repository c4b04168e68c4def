//! Serves connections: as a daemon for the members of a group, or as the private helper of one
//! eaves process that root runs.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket;

use crate::journal::Store;
use crate::kernel::Live;
use crate::peer::{Caller, Peer};
use crate::protocol::{Answer, Request};
use crate::refusal::Refusal;
use crate::session::Session;
use crate::wire::{receive, send};

/// The directory of the journal and the socket.
pub const DIRECTORY: &str = "/run/eaves";
pub const SOCKET: &str = "/run/eaves/helper.sock";
const MAX_CONNECTIONS_PER_USER: usize = 16;
/// The time after which a caller that does not read its answers is disconnected.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

type Log<'a> = &'a (dyn Fn(String) + Sync);

/// Answers requests until the connection ends, for whatever reason, and then undoes its changes.
fn serve_connection(stream: &UnixStream, caller: Caller, log: Log<'_>) {
    let store = Store::new(DIRECTORY);
    let (mut session, mut reader) = (Session::new(&Live, &store, caller), BufReader::new(stream));
    loop {
        let request: Request = match receive(&mut reader) {
            Ok(Some(request)) => request,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let cause = format!("the helper cannot read a request: {error}");
                refuse(
                    stream,
                    caller,
                    Refusal::new(cause, "install eaves and its helper from the same release"),
                    log,
                );
                break;
            }
            Ok(None) | Err(_) => break,
        };
        let answer = session.answer(&request);
        if !matches!(request, Request::Read(_)) {
            let outcome = answer.as_ref().map_or_else(|refusal| refusal.cause.as_str(), |_| "done");
            log(format!("{caller}: {:.300}: {outcome}", format!("{request:?}")));
        }
        if send(&mut { stream }, &answer).is_err() {
            break;
        }
    }
    if let Err(refusal) = session.answer(&Request::Undo) {
        log(format!("{caller} has gone: {}", refusal.cause));
    }
}

fn refuse(mut stream: &UnixStream, caller: Caller, refusal: Refusal, log: Log<'_>) {
    log(format!("{caller}: {}", refusal.cause));
    let _ = send(&mut stream, &Err::<Answer, _>(refusal));
}

/// Blocks all signals, so that only SIGKILL can end the process during a change. A termination
/// signal calls `end`.
fn on_signal(end: impl FnOnce() + Send + 'static) -> io::Result<()> {
    SigSet::all().thread_block()?;
    let endings =
        SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT]);
    std::thread::Builder::new().spawn(move || endings.wait().map(|_| end())).map(drop)
}

/// Serves the process that started this one, and outlives it long enough to undo its changes.
pub fn serve_parent(stream: UnixStream) -> io::Result<()> {
    let Peer { caller, .. } = Caller::of(&stream)?;
    let ending = stream.try_clone()?;
    on_signal(move || drop(ending.shutdown(Shutdown::Read)))?;
    serve_connection(&stream, caller, &drop);
    Ok(())
}

/// Serves root and the members of a group, until a signal comes.
pub fn serve(group: u32, log: Log<'_>) -> io::Result<()> {
    let store = Store::new(DIRECTORY);
    store.prepare().map_err(io::Error::other)?;
    let only = store.try_lock("helper").map_err(io::Error::other)?;
    let _only = only.ok_or(io::Error::other("another helper is running"))?;
    let _ = fs::remove_file(SOCKET);
    let listener = UnixListener::bind(SOCKET)?;
    chown(SOCKET, Some(0), Some(group))?;
    fs::set_permissions(SOCKET, Permissions::from_mode(0o660))?;

    let is_ending = Arc::new(AtomicBool::new(false));
    let (flag, socket_to_close) = (is_ending.clone(), listener.try_clone()?);
    on_signal(move || {
        flag.store(true, Ordering::SeqCst);
        let _ = socket::shutdown(socket_to_close.as_raw_fd(), socket::Shutdown::Both);
    })?;
    let own = Caller { uid: 0, pid: std::process::id() as i32 };
    match Session::new(&Live, &store, own).answer(&Request::Recover) {
        Ok(Answer::Done { warnings }) => warnings.into_iter().for_each(log),
        Ok(Answer::Values(_)) => {}
        Err(refusal) => log(refusal.cause),
    }

    let open = Mutex::new(HashMap::<u64, (u32, Arc<UnixStream>)>::new());
    let open = || open.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::scope(|scope| {
        for number in (0..).take_while(|_| !is_ending.load(Ordering::SeqCst)) {
            let Ok((stream, Peer { caller, groups })) = accept(&listener) else {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            };
            // The socket's mode enforces the same rule. This check holds even if someone loosens
            // the mode.
            if caller.uid != 0 && !groups.contains(&group) {
                let cause = format!("user {} is not in the helper's group ({group})", caller.uid);
                refuse(
                    &stream,
                    caller,
                    Refusal::new(cause, "ask root to add you to it, and log in again"),
                    log,
                );
            } else if open().values().filter(|(uid, _)| *uid == caller.uid).count()
                >= MAX_CONNECTIONS_PER_USER
            {
                let cause =
                    format!("a user may have {MAX_CONNECTIONS_PER_USER} connections to the helper");
                refuse(
                    &stream,
                    caller,
                    Refusal::new(cause, "end some of your other eaves commands"),
                    log,
                );
            } else {
                let stream = Arc::new(stream);
                open().insert(number, (caller.uid, stream.clone()));
                let work = move || {
                    serve_connection(&stream, caller, log);
                    open().remove(&number);
                };
                if std::thread::Builder::new().spawn_scoped(scope, work).is_err() {
                    open().remove(&number);
                }
            }
        }
        open().values().for_each(|(_, stream)| drop(stream.shutdown(Shutdown::Read)));
    });
    fs::remove_file(SOCKET)
}

fn accept(listener: &UnixListener) -> io::Result<(UnixStream, Peer)> {
    let (stream, _) = listener.accept()?;
    stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
    Caller::of(&stream).map(|peer| (stream, peer))
}
