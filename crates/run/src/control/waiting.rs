//! Waits for a deadline, a key press or a signal, whichever comes first.

use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

/// The signals that ask eaves to end.
pub const TERMINATION_SIGNALS: [Signal; 4] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// What ended a wait.
pub enum Woken {
    Time,
    Signal(Signal),
    Input,
}

/// Blocks some signals in the calling thread, so that they only end a wait. They stay blocked
/// afterwards.
pub struct Waiter {
    signals: SignalFd,
}

impl Waiter {
    pub fn new(signals: impl IntoIterator<Item = Signal>) -> io::Result<Self> {
        let set: SigSet = signals
            .into_iter()
            .filter(|&signal| !eaves_launch::is_ignored(signal as i32))
            .collect();
        set.thread_block()?;
        Ok(Self {
            signals: SignalFd::with_flags(&set, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
        })
    }

    /// Waits until `until` or a signal. With `on_input`, input on standard input ends the wait too.
    pub fn wait(&self, until: Instant, on_input: bool) -> io::Result<Woken> {
        let input = io::stdin();
        loop {
            let mut sources = [self.signals.as_fd(), input.as_fd()]
                .map(|source| PollFd::new(source, PollFlags::POLLIN));
            let left = until.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
            match poll(
                &mut sources[..=on_input.into()],
                PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX),
            ) {
                Ok(_) | Err(nix::errno::Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            if let Some(signal) = self.signals.read_signal()? {
                return Ok(Woken::Signal(Signal::try_from(signal.ssi_signo as i32)?));
            } else if Instant::now() >= until {
                return Ok(Woken::Time);
            } else if sources[1].any() == Some(true) {
                return Ok(Woken::Input);
            }
        }
    }
}
