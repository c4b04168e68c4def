//! The resources that a program has used.

use std::time::Duration;

/// The `rusage` of the program and of every descendant that was waited for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub user: Duration,
    pub system: Duration,
    /// The peak resident memory of the largest process.
    pub peak_bytes: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

impl Usage {
    /// Returns what is left of it without a part.
    pub fn without(self, part: Self) -> Self {
        Self {
            user: self.user.saturating_sub(part.user),
            system: self.system.saturating_sub(part.system),
            peak_bytes: self.peak_bytes,
            minor_faults: self.minor_faults.saturating_sub(part.minor_faults),
            major_faults: self.major_faults.saturating_sub(part.major_faults),
            voluntary_switches: self.voluntary_switches.saturating_sub(part.voluntary_switches),
            involuntary_switches: self
                .involuntary_switches
                .saturating_sub(part.involuntary_switches),
        }
    }
}
