//! What a thread asks of eaves, which holds all PMU events.
//!
//! It connects to an abstract socket and sends four numbers of 32 bits: an [`Ask`], its pid, its tid
//! and an argument. eaves answers with one byte once it has done what was asked.

use eaves_sys::sys::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    /// Count this thread. The argument is the nanoseconds of CPU time that it has used, if none of
    /// that was the program's code. Under `-m` a descriptor for each event comes with the answer.
    Events,
    /// A region has got its first thread in this process, so read the shared units. The argument is
    /// the length of what follows: 1 for a process-wide region or else 0, and the region's name.
    Enter,
    /// The same, as it has lost its last thread.
    Leave,
    /// The same, as it has been reset.
    Reset,
}

impl Ask {
    pub const ALL: [Self; 4] = [Self::Events, Self::Enter, Self::Leave, Self::Reset];
}

/// A thread moves the descriptors that it keeps to here and above, away from the low numbers that a
/// program that closes all descriptors soon uses again.
pub const FIRST_DESCRIPTOR: usize = 512;

/// Anyone can list socket names, so this gives away only half of the shared counts' token.
pub fn socket_name(token: u64) -> Text<32> {
    Text::new(format_args!("eaves-{:08x}", token >> 32))
}
