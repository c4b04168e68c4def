//! What the simulation tells its user.

use crate::MAX_LEVELS;

/// Levels are given by index: 0 is L1, and the index after the last cache is memory.
pub trait Observer {
    /// Whether it needs [`Self::focus`], which costs time.
    const FOCUSES: bool = false;

    /// In a [`crate::Job`], what follows comes of an access with this origin.
    #[inline(always)]
    fn focus(&mut self, _origin: u32) {}
    /// Lines that a level took in from the levels beyond it.
    fn loaded(&mut self, level: usize, lines: u64);
    /// Lines that a level passed outwards: dirty ones, and clean ones too for a victim cache.
    fn evicted(&mut self, level: usize, lines: u64);
    /// Bytes of non-temporal stores, which go straight to memory.
    fn streamed(&mut self, bytes: u64);
    /// Consecutive lines that missed L1 were found in `level`. `first` identifies the first.
    fn served(&mut self, _first: u32, _lines: u64, _level: usize) {}
}

/// In lines, by level, as for [`Observer`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    pub loaded: [u64; MAX_LEVELS],
    pub evicted: [u64; MAX_LEVELS],
    pub streamed_bytes: u64,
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
        self.streamed_bytes += bytes;
    }
}
