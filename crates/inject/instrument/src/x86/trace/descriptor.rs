//! The static description of a long-form record, from which the simulation decodes it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use eaves_cache::PackedAccess;

use super::layout::{AccessSite, EndWord};

/// The induction variable of a strided loop.
#[derive(Clone, Copy)]
pub struct LoopCounter {
    /// The index of the word with its value before the loop.
    pub start: u16,
    /// The index of the word with its value after the loop.
    pub end: u16,
    pub step: i64,
}

/// What the first word of a long-form record points to. It lives as long as the process.
pub struct Descriptor {
    /// The length of a record, including that first word.
    pub words: usize,
    pub sites: Box<[AccessSite]>,
    /// Whether the record is followed by the length of its padding, and then the padding.
    pub is_padded: bool,
    /// The induction variable, if the record stands for a whole strided loop.
    pub counter: Option<LoopCounter>,
    /// The offset of the block's tallies in the profile.
    pub tally_offset: u64,
    /// The addresses of the code that runs while the record is open.
    pub open_in: Range<u64>,
    /// The words that an open record still lacks.
    pub ends: Vec<EndWord>,
}

impl Descriptor {
    /// Leaks the descriptor, and returns the word with which its records begin.
    pub fn leak(self) -> u64 {
        let descriptor = Box::leak(Box::new(self));
        let word =
            core::ptr::from_mut(descriptor).expose_provenance() as u64 | PackedAccess::ESCAPE;
        // A site at a fixed address adds its offset to the record's first word.
        for site in descriptor.sites.iter_mut().filter(|site| site.word == 0) {
            site.offset = site.offset.wrapping_sub(word);
        }
        word
    }

    /// Completes an open record after a fault at `pc`. Returns false if `pc` is outside the
    /// record's code.
    pub fn complete(&self, record: &mut [u64], pc: u64, registers: &[u64; 16]) -> bool {
        for &EndWord { register, word } in &self.ends {
            let unused = u64::BITS as usize - 8 * register.size();
            record[usize::from(word)] =
                registers[register.full_register().number()] << unused >> unused;
        }
        // The record has no padding.
        record[self.words] = 0;
        self.open_in.contains(&pc)
    }

    /// # Safety
    /// `word` must be the first word of a long-form record.
    #[inline(always)]
    pub unsafe fn of(word: u64) -> &'static Self {
        // SAFETY: such a word is the address of a leaked descriptor, with the escape bit set.
        unsafe { &*core::ptr::with_exposed_provenance((word & !PackedAccess::ESCAPE) as usize) }
    }
}
