//! Maps shared memory into the program in segments, as they are needed.
//!
//! A mapping counts against `ulimit -v` and `ulimit -l` with its whole size, and `mlockall` fills
//! it. Each segment is as large as all before it, so a process maps at most twice what is in use.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use syscalls::{Sysno, syscall};

use crate::Word;

const WORD: u64 = size_of::<Word>() as u64;
/// The part of a segment from which the next one is mapped. It is a whole number of pages on every
/// processor.
const OVERLAP_WORDS: u64 = (64 << 10) / WORD;
pub(crate) const FIRST_WORDS: u64 = 2 * OVERLAP_WORDS;
const SEGMENTS: usize = 17;

pub struct Segments {
    starts: [AtomicPtr<Word>; SEGMENTS],
    file_words: AtomicU64,
}

fn segment_of(offset: u64) -> usize {
    (u64::BITS - (offset / FIRST_WORDS).leading_zeros()) as usize
}

fn offsets(segment: usize) -> core::ops::Range<u64> {
    if segment == 0 { 0..FIRST_WORDS } else { FIRST_WORDS << (segment - 1)..FIRST_WORDS << segment }
}

/// The first offset at or after `offset` at which `words` words lie within one segment.
pub fn fit(offset: u64, words: u64) -> Option<u64> {
    let last = segment_of(offset.checked_add(words)?.checked_sub(1)?);
    (last < SEGMENTS).then(|| offset.max(offsets(last).start))
}

impl Segments {
    pub const fn unmapped() -> Self {
        Self {
            starts: [const { AtomicPtr::new(core::ptr::null_mut()) }; SEGMENTS],
            file_words: AtomicU64::new(0),
        }
    }

    /// Takes over `first`, which maps at least the first segment of a file of `file_words` words.
    pub fn adopt(&self, first: &'static [Word], file_words: u64) {
        self.file_words.store(file_words, Relaxed);
        self.starts[0].store(first.as_ptr().cast_mut(), Release);
    }

    /// # Safety
    /// Nothing refers to the shared counts any more.
    pub(crate) unsafe fn unmap_all(&self) {
        for (segment, start) in self.starts.iter().enumerate() {
            let (start, range) = (start.swap(core::ptr::null_mut(), AcqRel), offsets(segment));
            if !start.is_null() {
                // SAFETY: the caller guarantees that nothing refers to the segment.
                let _ = unsafe { syscall!(Sysno::munmap, start, (range.end - range.start) * WORD) };
            }
        }
    }

    /// Returns these words, and maps their segment if necessary. Returns `None` beyond the file's
    /// end, across a segment's end, or if the address space is used up.
    #[cold]
    pub fn span(&self, offset: u64, words: usize) -> Option<&'static [Word]> {
        if fit(offset, words as u64)? != offset
            || offset + words as u64 > self.file_words.load(Relaxed)
        {
            return None;
        }
        let segment = segment_of(offset);
        let within = (offset - offsets(segment).start) as usize;
        // SAFETY: the words lie in this segment and in the file, and the segment stays mapped.
        Some(unsafe { core::slice::from_raw_parts(self.start_of(segment)?.add(within), words) })
    }

    pub(crate) fn offset_of(&self, address: usize) -> Option<u64> {
        self.starts.iter().enumerate().find_map(|(segment, start)| {
            let start = core::ptr::NonNull::new(start.load(Acquire))?;
            let offset =
                offsets(segment).start + address.checked_sub(start.addr().get())? as u64 / WORD;
            offsets(segment).contains(&offset).then_some(offset)
        })
    }

    /// Maps a segment from the end of the one before it. That needs no descriptor, so it also works in
    /// a process that has changed its user or its root since it started.
    fn start_of(&self, segment: usize) -> Option<*mut Word> {
        let known = self.starts[segment].load(Acquire);
        if !known.is_null() {
            return Some(known);
        }
        let (before, own) = (offsets(segment.checked_sub(1)?), offsets(segment));
        let overlap = self
            .start_of(segment - 1)?
            .wrapping_add((before.end - before.start - OVERLAP_WORDS) as usize);
        let bytes = (own.end - own.start) * WORD;
        // SAFETY: an old size of 0 maps the same file again, at an address of the kernel's choice. Only
        // parts of that new mapping are unmapped.
        unsafe {
            let both = OVERLAP_WORDS * WORD + bytes;
            let new = syscall!(Sysno::mremap, overlap, 0, both, libc::MREMAP_MAYMOVE).ok()?;
            let _ = syscall!(Sysno::munmap, new, OVERLAP_WORDS * WORD);
            let start =
                core::ptr::with_exposed_provenance_mut::<Word>(new).add(OVERLAP_WORDS as usize);
            match self.starts[segment].compare_exchange(known, start, AcqRel, Acquire) {
                Ok(_) => Some(start),
                Err(another_threads) => {
                    let _ = syscall!(Sysno::munmap, start, bytes);
                    Some(another_threads)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_moves_to_the_next_segment_rather_than_cross_into_it() {
        assert_eq!(fit(FIRST_WORDS - 8, 8), Some(FIRST_WORDS - 8));
        assert_eq!(fit(FIRST_WORDS - 8, 9), Some(FIRST_WORDS));
        assert_eq!(fit(3 * FIRST_WORDS - 8, 16), Some(3 * FIRST_WORDS - 8));
        assert_eq!(fit(4 * FIRST_WORDS - 8, 16), Some(4 * FIRST_WORDS));
        assert_eq!([fit(u64::MAX - 4, 2), fit(u64::MAX, 2)], [None; 2]);
    }
}
