//! Blocks the signals that would end eaves in the middle of its output.

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};

/// These come from terminals, from `kill`, and from schedulers that warn of a time limit.
pub(crate) fn terminating_signals() -> SigSet {
    use Signal::*;
    SigSet::from_iter([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU])
}

/// A guard that keeps signals blocked. A pending signal takes effect when it is dropped.
#[must_use]
pub struct SignalsHeld(Option<SigSet>);

/// Blocks terminating signals. Every write does this itself. A command with several outputs holds signals across all of them.
pub fn hold_signals() -> SignalsHeld {
    SignalsHeld(terminating_signals().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok())
}

impl Drop for SignalsHeld {
    fn drop(&mut self) {
        let _ = self.0.map(|before| before.thread_set_mask());
    }
}

/// Makes a write past `ulimit -f` an error like a full disk, where it would kill the process.
pub fn survive_file_size_limit() {
    // This needs a handler, because a program that eaves starts would inherit SIG_IGN.
    extern "C" fn nothing(_: i32) {}
    // SAFETY: the handler does nothing, and the action that it replaces is never called.
    unsafe {
        if signal(Signal::SIGXFSZ, SigHandler::Handler(nothing)) == Ok(SigHandler::SigIgn) {
            let _ = signal(Signal::SIGXFSZ, SigHandler::SigIgn);
        }
    }
}
