//! The interface through which the simulation reports traffic between the levels.

use crate::hierarchy::MAX_LEVELS;

/// Receives the traffic. Levels are indices: 0 is L1, and the index after the last cache is memory.
pub trait Observer {
    /// Whether the observer needs [`Self::attribute_to`], which costs time.
    const NEEDS_ACCESS_IDS: bool = false;

    /// Says that the following traffic of a [`crate::Workload`] is caused by the access with this
    /// id.
    #[inline(always)]
    fn attribute_to(&mut self, _access_id: u32) {}
    /// Reports lines that a level loaded from the levels beyond it.
    fn loaded(&mut self, level: usize, lines: u64);
    /// Reports lines that a level passed outwards: dirty ones, and clean ones too if the next level
    /// is a victim cache.
    fn evicted(&mut self, level: usize, lines: u64);
    /// Reports bytes of non-temporal stores, which go straight to memory.
    fn streamed(&mut self, bytes: u64);
    /// Reports that consecutive lines which missed L1 were found in `level`. `first` is the first
    /// one's hashed line number.
    fn served(&mut self, _first: u32, _lines: u64, _level: usize) {}
}

/// An [`Observer`] that sums the lines loaded and evicted by each level.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    pub loaded: [u64; MAX_LEVELS],
    pub evicted: [u64; MAX_LEVELS],
    pub non_temporal_bytes: u64,
}

impl Observer for Traffic {
    #[inline(always)]
    fn loaded(&mut self, level: usize, lines: u64) {
        self.loaded[level] += lines;
    }

    #[inline(always)]
    fn evicted(&mut self, level: usize, lines: u64) {
        self.evicted[level] += lines;
    }

    #[inline(always)]
    fn streamed(&mut self, bytes: u64) {
        self.non_temporal_bytes += bytes;
    }
}
