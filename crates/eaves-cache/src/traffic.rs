//! What the simulation tells its user.

use crate::MAX_LEVELS;

/// Levels are given by index: 0 is L1, and the index after the last cache is memory.
pub trait Observer {
    /// In a sweep, what follows belongs to the stream with this index, near this address.
    #[inline(always)]
    fn focus(&mut self, _stream: usize, _address: u64) {}
    /// The same for a stream that is simulated line by line.
    #[inline(always)]
    fn focus_on_lines(&mut self, _stream: usize, _stride: i64) {}
    /// Lines that a level took in from the levels beyond it.
    fn loaded(&mut self, level: usize, lines: u64);
    /// Lines that a level passed outwards: dirty ones, and clean ones too for a victim cache.
    fn evicted(&mut self, level: usize, lines: u64);
    /// Bytes of non-temporal stores, which go straight to memory.
    fn streamed(&mut self, bytes: u64);
    /// A line that missed L1 was found in `level`. Under sampling it stands for `weight` lines, and
    /// the others are not reported. `line` has the low bits of its number.
    fn served(&mut self, _line: u32, _level: usize, _weight: u64) {}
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

impl<O: Observer> Observer for &mut O {
    #[inline(always)]
    fn focus(&mut self, stream: usize, address: u64) {
        O::focus(self, stream, address);
    }

    #[inline(always)]
    fn focus_on_lines(&mut self, stream: usize, stride: i64) {
        O::focus_on_lines(self, stream, stride);
    }

    #[inline(always)]
    fn loaded(&mut self, level: usize, lines: u64) {
        O::loaded(self, level, lines);
    }

    #[inline(always)]
    fn evicted(&mut self, level: usize, lines: u64) {
        O::evicted(self, level, lines);
    }

    #[inline(always)]
    fn streamed(&mut self, bytes: u64) {
        O::streamed(self, bytes);
    }

    #[inline(always)]
    fn served(&mut self, line: u32, level: usize, weight: u64) {
        O::served(self, line, level, weight);
    }
}
