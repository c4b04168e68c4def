//! Keeps the process that counts alive when a launcher kills its rank.
//!
//! Launchers end a failed job by killing each rank's process group, and MPICH's gives no warning.
//! So the process that the launcher started only waits for a copy of itself, which leaves the group.
//! The program rejoins the group, and dies as the launcher intends.

use std::ffi::OsString;
use std::sync::atomic::{AtomicI32, Ordering};

use eaves_launch::{LaunchError, Program};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgrp, getppid, setpgid};

/// It holds the waiting process's id, so that it has no effect on any later descendant.
const WAITER: &str = "EAVES_RANK_WAITER";

static LAUNCHER_GROUP: AtomicI32 = AtomicI32::new(0);

/// Which of the two processes this one is.
pub enum Role {
    /// The original process, whose copy has ended with this status.
    Waiter { status: u8 },
    /// The copy, which has left the group and now does the work.
    Worker,
}

/// Runs this program again with the same arguments and waits for it, unless this is that copy.
pub fn escape() -> Result<Role, LaunchError> {
    if crate::variable(WAITER) == Some(getppid().to_string()) {
        leave_group();
        return Ok(Role::Worker);
    }
    let own = std::env::current_exe()
        .map_err(|cause| LaunchError::System { action: "find eaves's own file", cause })?;
    let command: Vec<OsString> =
        [own.into()].into_iter().chain(std::env::args_os().skip(1)).collect();
    let mut copy = Program::find(&command)?;
    // The name selects the front end, as in `likwid-perfctr`.
    copy.set_argv0(std::env::args_os().next().unwrap_or_default());
    copy.set_env(WAITER, std::process::id().to_string());
    Ok(Role::Waiter { status: copy.hold()?.release()?.wait(|| None)?.reap()?.exit.status() })
}

/// Errors are ignored. After one, the launcher's kill merely reaches this process too.
fn leave_group() {
    extern "C" fn rejoin() {
        let _ = setpgid(Pid::from_raw(0), Pid::from_raw(LAUNCHER_GROUP.load(Ordering::Relaxed)));
        // Hydra would wait for ever for a program that has outlived its eaves.
        let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    }
    LAUNCHER_GROUP.store(getpgrp().as_raw(), Ordering::Relaxed);
    // SAFETY: The handler makes only two async-signal-safe calls.
    if unsafe { libc::pthread_atfork(None, None, Some(rejoin)) } == 0 {
        // A launcher may kill only the process that it started. This one then gets SIGTERM, and
        // passes it on.
        let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGTERM);
        let _ = setpgid(Pid::from_raw(0), Pid::from_raw(0));
    }
}

/// Sends a signal to the program that the main thread is running.
pub(crate) fn signal_program(signal: Signal) {
    if signal != Signal::SIGKILL {
        // The main thread passes it on, and notes that the run was interrupted.
        let _ = kill(Pid::this(), signal);
        return;
    }
    let children = std::fs::read_to_string(format!("/proc/self/task/{}/children", Pid::this()));
    for child in children.unwrap_or_default().split_whitespace().filter_map(|pid| pid.parse().ok())
    {
        let _ = kill(Pid::from_raw(child), signal);
    }
}
