//! How a program ended.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

impl Exit {
    /// As [`Self::status`], but a success gives way to the signal.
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

/// An [`Exit`] as results hold it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ending {
    pub code: Option<u8>,
    pub signal: Option<u8>,
}

impl Ending {
    pub fn is_success(self) -> bool {
        self.code == Some(0)
    }

    /// False in a result that was saved while the program ran.
    pub fn has_ended(self) -> bool {
        self.code.or(self.signal).is_some()
    }

    /// By SIGINT, SIGKILL or SIGTERM, as the other ranks are when one fails.
    pub fn was_stopped(self) -> bool {
        matches!(self.signal, Some(2 | 9 | 15))
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "exit status {code}"),
            (_, Some(signal)) => write!(f, "killed by signal {signal}"),
            _ => f.write_str("not seen to end"),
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
