//! When a thread takes a core of a described machine, which decides whose shared caches it uses.

use eaves_shared_profile::SharedProfile;

/// A thread works once it has missed L1 so often, or filled so many bytes with records. A launcher
/// does less between starting a program and waiting for it.
const WORKING_MISSES: u64 = 4096;
const WORKING_BYTES: u64 = 16 << 20;

pub struct Placement {
    /// Until it has claimed one, that which it would have if all threads worked.
    pub core: usize,
    seat: usize,
    state: State,
}

enum State {
    Idle {
        misses: u64,
        bytes: u64,
    },
    /// A lower core may yet come free.
    Tentative,
    Settled,
}

const IDLE: State = State::Idle { misses: 0, bytes: 0 };

impl Placement {
    pub fn new(seat: usize) -> Self {
        Self { core: seat, seat, state: IDLE }
    }

    /// For after a batch.
    pub fn note_work(&mut self, new_misses: u64, new_bytes: usize) {
        if let State::Idle { misses, bytes } = &mut self.state {
            (*misses, *bytes) = (*misses + new_misses, *bytes + new_bytes as u64);
        }
    }

    /// Whether the thread should claim a core before its next batch. `is_long` says that the batch
    /// is enough work by itself.
    pub fn is_due(&self, is_long: bool) -> bool {
        matches!(self.state, State::Idle { misses, bytes }
            if is_long || misses >= WORKING_MISSES || bytes >= WORKING_BYTES)
    }

    pub fn is_tentative(&self) -> bool {
        matches!(self.state, State::Tentative)
    }

    pub fn claim(&mut self, shared_profile: SharedProfile<'_>) {
        let claim = shared_profile.claim_core(self.seat);
        self.core = claim.core;
        self.state = if claim.is_final { State::Settled } else { State::Tentative };
    }

    /// A thread that starts another often only waits for it from then on.
    pub fn release(&mut self, shared_profile: SharedProfile<'_>) {
        shared_profile.release_core(self.seat);
        self.state = IDLE;
    }
}
