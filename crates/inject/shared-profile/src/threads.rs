//! Assigns thread slots and simulated cores to the threads that are alive.
//!
//! Every thread has a slot, which holds its tallies. When a machine file is simulated, only a busy
//! thread also has a core. So a launcher or an idle thread does not push the workers onto another
//! shared cache.

use eaves_sys::os::Task;

use crate::shared_profile::SharedProfile;
use crate::thread_slot::{MAX_THREAD_SLOTS, ThreadSlot};

/// The simulated core that a thread was given.
#[derive(Debug, Clone, Copy)]
pub struct CoreClaim {
    pub core: usize,
    /// This is false if a lower core was reserved for a thread that may yet turn out to be idle.
    pub is_final: bool,
}

impl SharedProfile<'_> {
    /// Takes the lowest free slot. If there is none, the thread shares the last one, and the
    /// profile is marked as overflowed.
    pub fn claim_thread_slot(&self, Task { pid, tid }: Task) -> usize {
        let task = u64::from(tid) << u32::BITS | u64::from(pid);
        let is_taken = |thread_slot: &ThreadSlot| {
            thread_slot.task.get() == 0 && thread_slot.task.replace(0, task)
        };
        self.header().thread_slots.iter().position(is_taken).unwrap_or_else(|| {
            self.header().overflowed.set(1);
            MAX_THREAD_SLOTS - 1
        })
    }

    pub fn release_thread_slot(&self, thread_slot: usize) {
        self.header().thread_slots[thread_slot].release();
    }

    pub fn release_thread_slots_of(&self, pid: u32) {
        let is_own =
            |thread_slot: &&ThreadSlot| thread_slot.task().is_some_and(|task| task.pid == pid);
        self.header().thread_slots.iter().filter(is_own).for_each(ThreadSlot::release);
    }

    /// Gives a thread the lowest free core, after reserving one for each earlier thread that is
    /// runnable but has no core yet. So workers get their cores in the order in which they started,
    /// whichever the scheduler runs first. A thread that has a core only ever moves to a lower one.
    pub fn claim_core(&self, thread_slot: usize) -> CoreClaim {
        let (thread_slots, mut taken, mut reserved) =
            (&self.header().thread_slots, [0u64; MAX_THREAD_SLOTS / 64], 0);
        for (number, other) in
            thread_slots.iter().enumerate().filter(|&(number, _)| number != thread_slot)
        {
            let Some(task) = other.task() else { continue };
            match (other.core.get() as usize).checked_sub(1) {
                // A process that was killed has not released its slots.
                Some(core @ ..MAX_THREAD_SLOTS) if !task.has_ended() => {
                    taken[core / 64] |= 1 << (core % 64)
                }
                Some(_) => {}
                None => reserved += usize::from(number < thread_slot && task.is_running()),
            }
        }
        let mut free =
            (0..MAX_THREAD_SLOTS).filter(|core| taken[core / 64] >> (core % 64) & 1 == 0);
        let held = (thread_slots[thread_slot].core.get() as usize).wrapping_sub(1);
        let core = free.nth(reserved).unwrap_or(thread_slot).min(held);
        thread_slots[thread_slot].core.set(core as u64 + 1);
        CoreClaim { core, is_final: reserved == 0 }
    }

    pub fn release_core(&self, thread_slot: usize) {
        self.header().thread_slots[thread_slot].core.set(0);
    }
}
