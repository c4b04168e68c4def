//! The exit code or the signal that ended a process, and the status that eaves passes on.

use eaves_result::Ending;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

impl Exit {
    /// The same as [`Self::status`], but if the program succeeded after `signal` had interrupted
    /// eaves, the status is that of the signal.
    pub fn status_or(self, signal: Option<i32>) -> u8 {
        signal.filter(|_| self.status() == 0).map_or(self, |it| Self::Signal(it as u8)).status()
    }

    /// The status to pass on, as a shell reports it.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

impl From<Exit> for Ending {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Code(code) => Self { code: Some(code), signal: None },
            Exit::Signal(signal) => Self { code: None, signal: Some(signal) },
        }
    }
}
