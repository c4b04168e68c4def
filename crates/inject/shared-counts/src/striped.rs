//! A counter that instrumented code adds to.

use crate::Word;

/// Successive adds to one word are about seven cycles apart, which is longer than many basic blocks
/// take. So the blocks share out the counter's stripes among them.
pub const STRIPES: usize = 8;

#[repr(C)]
pub struct StripedCounter([Word; STRIPES]);

impl StripedCounter {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.iter().map(Word::get).fold(0, u64::wrapping_add)
    }

    /// Only the thread that owns the counter may change it.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0[0].add(amount);
    }

    pub fn set(&self, value: u64) {
        self.add(value.wrapping_sub(self.get()));
    }
}
