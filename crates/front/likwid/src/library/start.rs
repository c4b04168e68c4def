//! How the library comes by a server: it starts one, or asks the eaves that measures it to.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use eaves_count::Plan;
use eaves_launch::Program;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};

/// What follows `eaves likwid`. The first starts the second on its standard input, and ends.
pub const START: &str = "library-start";
pub const SERVE: &str = "library-serve";

fn own(word: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("eaves").args(["likwid", word]).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

pub fn start() -> io::Result<()> {
    // A program may survive Ctrl-C, and then still wants its counts.
    let _ = nix::unistd::setsid();
    SigSet::empty().thread_set_mask()?;
    own(SERVE).spawn().map(drop)
}

/// Prepares a program that may use LIKWID's library for a run with these plans.
pub fn adopt(program: &mut Program, plans: &[Plan]) -> anyhow::Result<()> {
    if plans.iter().any(|plan| plan.request.markers) {
        eaves_liblikwid::substitute(program)?;
        // Calls and seconds come first, and LIKWID gives those beside the events.
        let choices = plans.iter().flat_map(|plan| &plan.choices[2..]).filter(|it| it.shown);
        let quantities: Vec<&str> = choices.map(|choice| choice.quantity.name).collect();
        program.set_env("EAVES_LIKWID_QUANTITIES", quantities.join("\n"));
    }
    // Markers need no server, and the library tells of a call that finds none.
    if let Ok(name) = listen() {
        program.set_env("EAVES_LIKWID_SOCKET", name);
    }
    Ok(())
}

/// A server that the program started itself would be counted with it.
fn listen() -> io::Result<String> {
    let name = format!("eaves-likwid-{:x}", RandomState::new().hash_one(std::process::id()));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    let accept = move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let user = getsockopt(&stream, PeerCredentials).map(|peer| peer.uid());
            if user == Ok(nix::unistd::geteuid().as_raw()) {
                let _ = own(START).stdin(std::os::fd::OwnedFd::from(stream)).status();
            }
        }
    };
    // Signals are for the thread that passes them on to the program.
    let old_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let spawned = std::thread::Builder::new().spawn(accept);
    old_mask.thread_set_mask()?;
    spawned.map(|_| name)
}
