//! Decides when a thread takes a core of a simulated machine. The core determines which shared
//! caches the thread uses.

use eaves_shared_profile::SharedProfile;

/// A thread counts as busy once it has this many L1 misses, or has written this many bytes of
/// trace. A launcher does less between starting a program and waiting for it.
const BUSY_MISSES: u64 = 4096;
const BUSY_TRACE_BYTES: u64 = 16 << 20;

pub struct Placement {
    /// Until the thread claims a core, this is the one that it would have if all threads were busy.
    pub core: usize,
    thread_slot: usize,
    state: State,
}

enum State {
    Idle {
        misses: u64,
        bytes: u64,
    },
    /// The thread has a core, but a lower one may yet become free.
    Tentative,
    Settled,
}

const IDLE: State = State::Idle { misses: 0, bytes: 0 };

impl Placement {
    pub fn new(thread_slot: usize) -> Self {
        Self { core: thread_slot, thread_slot, state: IDLE }
    }

    /// Accounts for the work of one batch.
    pub fn note_work(&mut self, new_misses: u64, new_bytes: usize) {
        if let State::Idle { misses, bytes } = &mut self.state {
            (*misses, *bytes) = (*misses + new_misses, *bytes + new_bytes as u64);
        }
    }

    /// Whether the thread should claim a core before its next batch. `is_long` means that this
    /// batch alone makes the thread busy.
    pub fn is_due(&self, is_long: bool) -> bool {
        matches!(self.state, State::Idle { misses, bytes }
            if is_long || misses >= BUSY_MISSES || bytes >= BUSY_TRACE_BYTES)
    }

    pub fn is_tentative(&self) -> bool {
        matches!(self.state, State::Tentative)
    }

    pub fn claim(&mut self, shared_profile: SharedProfile<'_>) {
        let claim = shared_profile.claim_core(self.thread_slot);
        self.core = claim.core;
        self.state = if claim.is_final { State::Settled } else { State::Tentative };
    }

    /// Gives the core up, because a thread that starts another often only waits from then on.
    pub fn release(&mut self, shared_profile: SharedProfile<'_>) {
        shared_profile.release_core(self.thread_slot);
        self.state = IDLE;
    }
}
