//! What some code did in the instrumented run: instructions, arithmetic and cache traffic.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::mix::InstructionMix;

/// The most levels of cache that a run simulates.
pub const MAX_CACHE_LEVELS: usize = 3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub instructions: f64,
    /// The instructions by thread slot. A thread keeps its slot for life, and a later one may reuse it.
    pub instructions_by_slot: BTreeMap<usize, f64>,
    /// The floating-point instructions. It counts x87 as scalar double precision.
    pub mix: InstructionMix,
    pub x87_flops: f64,
    /// The arithmetic instructions that lie on a loop-carried dependency chain.
    pub chained_instructions: f64,
    /// The instructions that load.
    pub loads: f64,
    /// The instructions that store.
    pub stores: f64,
    /// The instructions that access local integers and pointers through the frame pointer.
    pub frame_accesses: f64,
    /// The bytes that loads and stores move between registers and L1.
    pub access_bytes: f64,
    /// Whether it has an instruction whose FLOPs eaves cannot count.
    pub has_unknown_flops: bool,
    /// Whether it has an instruction whose memory accesses eaves cannot count.
    pub has_unknown_accesses: bool,
    /// The traffic of each cache with the level beyond it, from L1 outwards.
    pub caches: [CacheTraffic; MAX_CACHE_LEVELS],
    /// The bytes that non-temporal stores wrote to memory.
    pub non_temporal_bytes: f64,
    /// The L1 misses at a constant stride from the previous miss, by that stride in bytes.
    pub strided_misses: BTreeMap<u64, f64>,
}

/// The traffic between one cache and the level beyond it, in cache lines.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct CacheTraffic {
    pub loaded_lines: f64,
    pub evicted_lines: f64,
    /// The loaded lines that were then overwritten whole.
    pub write_allocated_lines: f64,
    /// The misses that a fully associative cache would have avoided. Only L1 and L2 count these.
    pub conflict_misses: f64,
}

impl Counts {
    /// Adds the counts of other code.
    pub fn add(&mut self, other: &Self) {
        self.instructions += other.instructions;
        for (&slot, instructions) in &other.instructions_by_slot {
            *self.instructions_by_slot.entry(slot).or_default() += instructions;
        }
        for entry in other.mix.entries() {
            self.mix[(entry.precision, entry.width)] += entry.arithmetic;
        }
        self.x87_flops += other.x87_flops;
        self.chained_instructions += other.chained_instructions;
        self.loads += other.loads;
        self.stores += other.stores;
        self.frame_accesses += other.frame_accesses;
        self.access_bytes += other.access_bytes;
        self.has_unknown_flops |= other.has_unknown_flops;
        self.has_unknown_accesses |= other.has_unknown_accesses;
        for (sum, traffic) in self.caches.iter_mut().zip(other.caches) {
            sum.loaded_lines += traffic.loaded_lines;
            sum.evicted_lines += traffic.evicted_lines;
            sum.write_allocated_lines += traffic.write_allocated_lines;
            sum.conflict_misses += traffic.conflict_misses;
        }
        self.non_temporal_bytes += other.non_temporal_bytes;
        for (&stride, misses) in &other.strided_misses {
            *self.strided_misses.entry(stride).or_default() += misses;
        }
    }

    pub fn l1_misses(&self) -> f64 {
        self.caches[0].loaded_lines
    }

    /// The L1 misses that follow no constant stride.
    pub fn irregular_misses(&self) -> f64 {
        self.l1_misses() - self.strided_misses.values().sum::<f64>()
    }
}
