//! The threads that are alive, and the simulated cores that they work on.
//!
//! Every thread has a *seat*, for its tallies. On a described machine only one that works has a
//! *core*, so that a launcher or an idle thread does not push the others onto another shared cache.

use eaves_shared_counts::Word;
use eaves_sys::os::Task;

use crate::SharedProfile;

/// Threads that are alive at once.
pub const MAX_SEATS: usize = 4096;

#[repr(C)]
pub(crate) struct Seat {
    /// The tid above the pid, or 0 if the seat is free.
    task: Word,
    /// The core plus 1, or 0.
    core: Word,
}

impl Seat {
    fn task(&self) -> Option<Task> {
        let word = Some(self.task.get()).filter(|&word| word != 0)?;
        Some(Task { pid: word as u32, tid: (word >> u32::BITS) as u32 })
    }

    fn leave(&self) {
        self.core.set(0);
        self.task.publish(0);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub core: usize,
    /// False if a lower core was left to a thread that may yet turn out to be idle.
    pub is_final: bool,
}

impl SharedProfile<'_> {
    /// The lowest free seat. Beyond the last, threads share it and the profile is spoiled.
    pub fn take_seat(&self, Task { pid, tid }: Task) -> usize {
        let task = u64::from(tid) << u32::BITS | u64::from(pid);
        let is_taken = |seat: &Seat| seat.task.get() == 0 && seat.task.replace(0, task);
        self.header().seats.iter().position(is_taken).unwrap_or_else(|| {
            self.header().overflowed.set(1);
            MAX_SEATS - 1
        })
    }

    pub fn leave_seat(&self, seat: usize) {
        self.header().seats[seat].leave();
    }

    pub fn leave_all_seats(&self, pid: u32) {
        let is_own = |seat: &&Seat| seat.task().is_some_and(|task| task.pid == pid);
        self.header().seats.iter().filter(is_own).for_each(Seat::leave);
    }

    /// Gives a thread the lowest free core, after one for each earlier thread that has none yet but
    /// is ready to run. So workers get their cores in the order in which they started, whichever of
    /// them the scheduler runs first. A thread that has a core only ever moves to a lower one.
    pub fn claim_core(&self, seat: usize) -> Claim {
        let (seats, mut taken, mut reserved) = (&self.header().seats, [0u64; MAX_SEATS / 64], 0);
        for (number, other) in seats.iter().enumerate().filter(|&(number, _)| number != seat) {
            let Some(task) = other.task() else { continue };
            match (other.core.get() as usize).checked_sub(1) {
                // A process that was killed could not leave its seats.
                Some(core @ ..MAX_SEATS) if !task.has_ended() => {
                    taken[core / 64] |= 1 << (core % 64)
                }
                Some(_) => {}
                None => reserved += usize::from(number < seat && task.is_running()),
            }
        }
        let mut free = (0..MAX_SEATS).filter(|core| taken[core / 64] >> (core % 64) & 1 == 0);
        let held = (seats[seat].core.get() as usize).wrapping_sub(1);
        let core = free.nth(reserved).unwrap_or(seat).min(held);
        seats[seat].core.set(core as u64 + 1);
        Claim { core, is_final: reserved == 0 }
    }

    pub fn release_core(&self, seat: usize) {
        self.header().seats[seat].core.set(0);
    }
}
