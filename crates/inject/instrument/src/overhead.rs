//! Accounts for what instrumentation costs a thread, so that eaves can take that out of its times.
//!
//! The time in the engine is measured. The delay within translated code cannot be, so blocks
//! count the work that has been added to them, in units of one add to a counter.

use eaves_shared_counts::{Counter, Thread};

use crate::records::shared_counts;

/// The engine ends each block with a jump, where the program may just fall through. Only backward
/// branches count this, for all blocks that are likely to lie in the `bytes` that they span.
pub fn loop_work(bytes: u64) -> usize {
    const BYTES_PER_BLOCK: u64 = 48;
    const MAX_BLOCKS: u64 = 3;
    (1 + bytes / BYTES_PER_BLOCK).min(MAX_BLOCKS) as usize
}

#[unsafe(no_mangle)]
pub extern "C" fn eaves_times_overhead() -> bool {
    shared_counts().slots().exact.position(Counter::EngineTicks).is_some()
}

/// Notes whether the thread is in the engine from now on, and returns whether it was.
#[unsafe(no_mangle)]
pub extern "C" fn eaves_note_overhead(record: &Thread, is_overhead: bool) -> bool {
    let (shared_counts, entry) = (shared_counts(), record.engine_entry_ticks.get());
    if is_overhead && entry == 0 {
        record.engine_entry_ticks.set(shared_counts.header().ticks());
    } else if !is_overhead && entry != 0 {
        if let Some(position) = shared_counts.slots().exact.position(Counter::EngineTicks) {
            record.counters[position].add(shared_counts.header().ticks().saturating_sub(entry));
        }
        record.engine_entry_ticks.set(0);
    }
    entry != 0
}
