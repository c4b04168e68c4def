//! The requests that a program's threads send to eaves, which owns all PMU events.
//!
//! A thread connects to an abstract socket and sends four 32-bit numbers: an [`BrokerRequest`], its pid, its
//! tid and an argument. eaves answers with one byte once it has done what was asked.

use eaves_sys::sys::Text;

/// The kind of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BrokerRequest {
    /// Start counting this thread. The argument is the CPU time in nanoseconds that it has used, if
    /// none of that was the program's code. Under `-m` the answer carries a descriptor for each
    /// event.
    Events,
    /// The first thread of this process has entered a region, so read the per-socket counters. The
    /// argument is the length of what follows: one byte that is 1 for a process-wide region and
    /// otherwise 0, and the region's name.
    Enter,
    /// Like `Enter`, but the last thread has left the region.
    Leave,
    /// Like `Enter`, but the region has been reset.
    Reset,
}

impl BrokerRequest {
    pub const ALL: [Self; 4] = [Self::Events, Self::Enter, Self::Leave, Self::Reset];
}

/// A thread moves the descriptors that it keeps to this number and above. A program that closes all
/// descriptors soon reuses the low numbers.
pub const FIRST_DESCRIPTOR: usize = 512;

/// The name of the abstract socket. Anyone can list these names, so it reveals only half of the
/// token.
pub fn socket_name(token: u64) -> Text<32> {
    Text::new(format_args!("eaves-{:08x}", token >> 32))
}
