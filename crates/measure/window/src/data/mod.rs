//! Finds out which array each access site uses, in a sample of the trace's buffers.

mod heap;
mod sample;
mod statics;

use std::collections::HashMap;

use eaves_sample::Sampler;
use eaves_tracee::memory::{Mapping, Memory, mapping_at};

use self::heap::Heap;
pub use self::sample::BufferSample;
use self::statics::Statics;
use crate::storage::{DataUses, SiteUse, Storage, UseKey};

/// Buffers that end within this many bytes of code are sampled as one group.
const STRATUM_BYTES: u64 = 256;
/// The first buffers of a group are all sampled, and then one in `PERIOD`.
const FIRST_BUFFERS: u32 = 4;
const PERIOD: u32 = 16;
/// A thread's stack lies just above a guard of at most this size.
const MAX_GUARD_BYTES: u64 = 64 << 10;

/// Where an access went, as far as that must be decided while the thread is stopped.
#[derive(Clone, Copy)]
enum Target {
    /// The index of a block of the heap.
    Block(usize),
    Stack,
    Address(u64),
}

/// Watches the data of one process.
#[derive(Default)]
pub struct DataWatch {
    heap: Heap,
    statics: Statics,
    buffers: HashMap<u64, u32>,
    /// The samples of the current window.
    pending: Vec<(UseKey<Target>, SiteUse)>,
}

impl DataWatch {
    /// Counts a buffer that ended at `address`. If it is to be sampled, this returns how many it stands for.
    pub fn offer(&mut self, address: u64) -> Option<u64> {
        let seen = self.buffers.entry(address / STRATUM_BYTES).or_default();
        *seen = seen.saturating_add(1);
        match *seen <= FIRST_BUFFERS {
            true => Some(1),
            false => (fastrand::u32(..PERIOD) == 0).then_some(PERIOD.into()),
        }
    }

    /// Adds the sites of a sampled buffer. `stack` is its thread's stack pointer.
    pub fn add(
        &mut self,
        uses: Vec<(UseKey<u64>, SiteUse)>,
        memory: &Memory,
        mappings: &[Mapping],
        stack: u64,
    ) {
        self.heap.update(memory, mappings);
        let own_stack = mapping_at(mappings, stack).filter(|it| has_guard(mappings, it));
        for (key, own) in uses {
            let target = match self.heap.block_at(key.target) {
                Some(block) => Target::Block(block),
                None if own_stack.is_some_and(|it| it.range.contains(&key.target)) => Target::Stack,
                None => Target::Address(key.target),
            };
            self.pending.push((key.with_target(target), own));
        }
    }

    /// Names the targets of a window's samples, and moves those into `uses`.
    pub fn name(
        &mut self,
        pid: u32,
        mappings: &[Mapping],
        sampler: &mut Sampler,
        uses: &mut DataUses,
    ) {
        let (blocks, mut last) = (self.heap.name(pid, sampler, uses), HashMap::new());
        for (key, own) in self.pending.drain(..) {
            let storage = match key.target {
                Target::Block(index) => blocks[index],
                Target::Stack => uses.index_of(Storage::Stacks),
                Target::Address(address) => uses.index_of(self.statics.at(mappings, address)),
            };
            let is_new_visit = last.insert(key.with_target(()), storage) != Some(storage);
            uses.add(key.with_target(storage), own, is_new_visit);
        }
    }
}

fn has_guard(mappings: &[Mapping], mapping: &Mapping) -> bool {
    mapping_at(mappings, mapping.range.start.wrapping_sub(1))
        .is_some_and(|it| !it.is_writable && it.range.end - it.range.start <= MAX_GUARD_BYTES)
}
