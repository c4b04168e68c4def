//! Signals that arrive while the program runs. They are blocked and taken one at a time, so eaves
//! outlives Ctrl-C and still writes its report.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};

const FORWARDED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

fn watched() -> SigSet {
    FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect()
}

/// Blocks the watched signals, and returns the mask that eaves was started with.
pub(crate) fn block() -> SigSet {
    static ORIGINAL: OnceLock<SigSet> = OnceLock::new();
    // SAFETY: the default action runs no code. An inherited SIG_IGN would discard the child's status.
    let _ = unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) };
    let before = watched().thread_swap_mask(SigmaskHow::SIG_BLOCK);
    *ORIGINAL.get_or_init(|| before.unwrap_or_else(|_| SigSet::empty()))
}

/// Whether eaves inherited the signal as ignored, as SIGHUP is under `nohup`. The program then
/// ignores it too.
pub fn is_ignored(number: i32) -> bool {
    // SAFETY: all-zero bytes are a valid sigaction, and this call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's start-up code ignores SIGPIPE, so the inherited action is read before it runs.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Ordering::Relaxed);
    }
    note
};

/// The action for SIGPIPE that the program would have inherited without eaves.
pub(crate) fn inherited_sigpipe() -> libc::sighandler_t {
    if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL }
}

pub(crate) enum Wake {
    ChildChanged,
    Timeout,
    /// `forward` is false where the terminal has sent it to the program as well.
    Signal {
        number: i32,
        forward: bool,
    },
}

pub(crate) fn wait(timeout: Duration) -> Wake {
    let limit = libc::timespec {
        tv_sec: timeout.as_secs().min(3600) as _,
        tv_nsec: timeout.subsec_nanos().into(),
    };
    // SAFETY: all-zero bytes are a valid siginfo_t, and the three pointers outlive the call.
    let (number, info) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (libc::sigtimedwait(watched().as_ref(), &mut info, &limit), info)
    };
    match number {
        -1 => Wake::Timeout,
        libc::SIGCHLD => Wake::ChildChanged,
        libc::SIGINT | libc::SIGQUIT => {
            Wake::Signal { number, forward: info.si_code != libc::SI_KERNEL }
        }
        _ => Wake::Signal { number, forward: true },
    }
}

/// The signals that ask eaves to stop, while it watches something that it has not started.
pub struct Interruptions(());

impl Interruptions {
    /// From here on this thread, and those it starts, block them.
    pub fn catch() -> Self {
        block();
        Self(())
    }

    /// Waits for at most this long, and returns whether one has arrived.
    pub fn wait(&self, timeout: Duration) -> bool {
        matches!(wait(timeout), Wake::Signal { number, .. } if is_interruption(number))
    }
}

pub(crate) fn is_interruption(number: i32) -> bool {
    matches!(number, libc::SIGINT | libc::SIGQUIT | libc::SIGTERM | libc::SIGHUP)
        && !is_ignored(number)
}
