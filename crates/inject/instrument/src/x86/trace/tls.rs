//! The thread-local slots through which the inserted code and the tracer communicate. The program
//! cannot reach them.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use eaves_shared_counts::Word;

/// The address of the next record in the trace buffer.
pub const CURSOR: usize = 0;
/// The address at which the program resumes after a batch.
pub const RESUME: usize = 1;
/// The address of the code that simulates a batch.
pub const DRAIN: usize = 2;
/// The first word of the record that is open, if its high half is not 0.
pub const OPEN: usize = 3;
/// The address of the thread's tracer.
pub const TRACER: usize = 4;
pub type Slots = [Word; 5];

/// The offset of the slots from each thread's segment base.
static SLOTS_OFFSET: AtomicU32 = AtomicU32::new(0);

pub fn set_slots_offset(offset: u32) {
    SLOTS_OFFSET.store(offset, Relaxed);
}

pub fn slots_offset() -> usize {
    SLOTS_OFFSET.load(Relaxed) as usize
}
