//! The atomic 64-bit word of which all records in the shared counts consist.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// 64 bits that another process may change at any time.
#[repr(transparent)]
#[derive(Default)]
pub struct Word(AtomicU64);

impl Word {
    pub fn slice(memory: &[AtomicU64]) -> &[Self] {
        // SAFETY: this is a transparent wrapper of `AtomicU64`.
        unsafe { core::slice::from_raw_parts(memory.as_ptr().cast(), memory.len()) }
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Adds without a locked instruction, so the word must have only one writer.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    /// Whoever [acquires](Self::acquire) this value also sees every earlier write.
    #[inline]
    pub fn publish(&self, value: u64) {
        self.0.store(value, Release);
    }

    #[inline]
    pub fn acquire(&self) -> u64 {
        self.0.load(Acquire)
    }

    /// Adds atomically, for a word with several writers, and returns the previous value.
    pub fn add_shared(&self, amount: u64) -> u64 {
        self.0.fetch_add(amount, Relaxed)
    }

    /// Replaces the value if it is still `expected`.
    pub fn replace(&self, expected: u64, value: u64) -> bool {
        self.0.compare_exchange(expected, value, AcqRel, Acquire).is_ok()
    }
}

/// The words that hold `text`, padded with zeros.
pub(crate) fn packed(text: &[u8]) -> impl Iterator<Item = u64> {
    text.chunks(8)
        .map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// Stores as much of `text` as fits.
pub fn store_text(words: &[Word], text: &[u8]) {
    words.iter().zip(packed(text)).for_each(|(word, value)| word.set(value));
}

/// The bytes that [`store_text`] stored.
pub fn text_of(words: &[Word]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.get().to_le_bytes()).take_while(|&byte| byte != 0)
}
