//! Waiting for a time, a key or a signal, whichever comes first.

use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use eaves_text::units;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

pub const ENDINGS: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// Seconds, from `500ms`, `10s`, `5min` or `2h`.
pub fn parse_duration(text: &str) -> Result<f64, String> {
    match units::parse(text, "s") {
        Ok(seconds @ 0.01..=31_622_400.0) => Ok(seconds),
        _ => {
            Err("expected a time from 10ms to a year, with its unit, such as 2s, 5min or 1h".into())
        }
    }
}

pub enum Woken {
    Time,
    Signal(Signal),
    Input,
}

/// While it exists, these signals do nothing but wake it.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_times_have_units_of_their_own() {
        assert_eq!(
            ["500ms", "2 S", "1.5min", "5m", "2H"].map(parse_duration),
            [0.5, 2.0, 90.0, 300.0, 7200.0].map(Ok)
        );
        assert!(
            ["", "2", "h", "-1h", "1ms", "1e9h", "2d"]
                .iter()
                .all(|text| parse_duration(text).is_err())
        );
    }
}
