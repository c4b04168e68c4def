//! Starts the server for a program that uses the C library. The library either starts it directly,
//! or asks the eaves that is measuring the program to do so.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use eaves_count::{Column, Plan};
use eaves_launch::Program;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};

/// The hidden command of `eaves likwid` that starts [`SERVE`] in a new session, and then exits.
pub const START: &str = "library-start";
/// The hidden command that answers calls on the socket that is its standard input.
pub const SERVE: &str = "library-serve";

fn hidden_command(word: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("eaves").args(["likwid", word]).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

pub fn start() -> io::Result<()> {
    // A new session keeps Ctrl-C from the server, since the program may survive it and still ask
    // for its counts.
    let _ = nix::unistd::setsid();
    SigSet::empty().thread_set_mask()?;
    hidden_command(SERVE).spawn().map(drop)
}

/// Prepares a program that may use LIKWID's library for a run with these plans.
pub fn adopt(program: &mut Program, plans: &[Plan]) -> anyhow::Result<()> {
    if plans.iter().any(|plan| plan.request.markers) {
        eaves_liblikwid::substitute(program)?;
        // LIKWID returns the calls and the seconds separately from the events.
        let choices = plans
            .iter()
            .flat_map(|plan| &plan.choices[Column::SECONDS + 1..])
            .filter(|it| it.shown);
        let quantities: Vec<&str> = choices.map(|choice| choice.quantity.name).collect();
        program.set_env("EAVES_LIKWID_QUANTITIES", quantities.join("\n"));
    }
    // A failure is not fatal: markers need no server, and the library reports any call that does.
    if let Ok(name) = listen() {
        program.set_env("EAVES_LIKWID_SOCKET", name);
    }
    Ok(())
}

/// Starts servers on the program's behalf, because one that it started itself would be counted with
/// it. It returns the name of the abstract socket on which it listens.
fn listen() -> io::Result<String> {
    let name = format!("eaves-likwid-{:x}", RandomState::new().hash_one(std::process::id()));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    let accept = move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let user = getsockopt(&stream, PeerCredentials).map(|peer| peer.uid());
            if user == Ok(nix::unistd::geteuid().as_raw()) {
                let _ = hidden_command(START).stdin(std::os::fd::OwnedFd::from(stream)).status();
            }
        }
    };
    // The new thread must leave every signal to the thread that forwards them to the program.
    let old_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let spawned = std::thread::Builder::new().spawn(accept);
    old_mask.thread_set_mask()?;
    spawned.map(|_| name)
}
