//! The record of one live thread in the shared profile's header.

use eaves_shared_counts::Word;
use eaves_sys::os::Task;

/// The most threads that can be alive at once.
pub const MAX_THREAD_SLOTS: usize = 4096;

#[repr(C)]
pub(crate) struct ThreadSlot {
    /// The tid in the high half and the pid in the low half, or 0 if the slot is free.
    pub task: Word,
    /// The simulated core plus 1, or 0 if the thread has none.
    pub core: Word,
}

impl ThreadSlot {
    pub fn task(&self) -> Option<Task> {
        let word = Some(self.task.get()).filter(|&word| word != 0)?;
        Some(Task { pid: word as u32, tid: (word >> u32::BITS) as u32 })
    }

    pub fn release(&self) {
        self.core.set(0);
        self.task.publish(0);
    }
}
