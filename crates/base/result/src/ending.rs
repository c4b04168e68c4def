//! How the measured program ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a program ended. One of the two fields is null, and both are while the program runs.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Ending {
    pub code: Option<u8>,
    pub signal: Option<u8>,
}

impl Ending {
    pub fn is_success(self) -> bool {
        self.code == Some(0)
    }

    /// This is false in a result that was saved while the program ran.
    pub fn has_ended(self) -> bool {
        self.code.or(self.signal).is_some()
    }

    /// Whether SIGINT, SIGKILL or SIGTERM ended it, as happens to the other ranks when one fails.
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
