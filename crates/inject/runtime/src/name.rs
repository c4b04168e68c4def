//! A region's name, hashed and compared eight bytes at a time.

use core::ffi::{CStr, c_char};
use core::marker::PhantomData;

use eaves_shared_counts::Word;

/// No page is smaller. A load within one such block cannot fault if its first byte is readable.
const SMALLEST_PAGE: usize = 4096;

#[derive(Clone, Copy)]
pub struct Name<'a> {
    start: *const u8,
    text: PhantomData<&'a CStr>,
}

impl<'a> Name<'a> {
    /// # Safety
    /// `text` is null or a C string that outlives the name.
    #[inline(always)]
    pub unsafe fn new(text: *const c_char) -> Option<Self> {
        (!text.is_null()).then_some(Self { start: text.cast(), text: PhantomData })
    }

    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: `new` requires a C string that lives for `'a`.
        unsafe { CStr::from_ptr(self.start.cast()) }.to_bytes()
    }

    /// Calls `visit` with each word, the last one padded with zeros, until it returns false.
    #[inline(always)]
    fn all_words(self, mut visit: impl FnMut(u64) -> bool) -> bool {
        let mut at = self.start;
        loop {
            // SAFETY: no earlier word held the terminator, so `at` is within the string.
            let word = unsafe { load(at) };
            let zero_bytes =
                word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080;
            if zero_bytes != 0 {
                return visit(word & (zero_bytes ^ (zero_bytes - 1)));
            }
            if !visit(word) {
                return false;
            }
            at = at.wrapping_add(8);
        }
    }

    #[inline(always)]
    pub fn hash(self) -> u32 {
        let mut hash = 0u64;
        self.all_words(|word| {
            let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
            hash = product as u64 ^ (product >> 64) as u64;
            true
        });
        (hash ^ hash >> 32) as u32
    }

    /// Whether the name equals one that is stored in the shared counts.
    #[inline(always)]
    pub fn is(self, stored: &[Word]) -> bool {
        let mut stored = stored.iter();
        self.all_words(|word| stored.next().is_some_and(|other| other.get() == word))
    }
}

/// The string's next eight bytes. Those after its terminator are arbitrary.
///
/// # Safety
/// `at` points into a C string.
#[inline(always)]
unsafe fn load(at: *const u8) -> u64 {
    let word;
    // SAFETY: the wide load stays within the page, and is in assembly because it may pass the end
    // of the string. The loop stops at the terminator.
    unsafe {
        if at.addr() % SMALLEST_PAGE <= SMALLEST_PAGE - 8 {
            #[cfg(target_arch = "x86_64")]
            core::arch::asm!("mov {}, [{}]", lateout(reg) word, in(reg) at, options(pure, readonly, nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!("ldr {}, [{}]", lateout(reg) word, in(reg) at, options(pure, readonly, nostack, preserves_flags));
            return word;
        }
        bytewise(at)
    }
}

#[cold]
unsafe fn bytewise(at: *const u8) -> u64 {
    // SAFETY: `at` points into a C string, and the iterator stops at its terminator.
    let bytes = (0..8).map(|index| unsafe { *at.add(index) }).take_while(|&byte| byte != 0);
    bytes.enumerate().fold(0, |word, (index, byte)| word | u64::from(byte) << (8 * index))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: &[u8]) -> Vec<Word> {
        let mut padded = text.to_vec();
        padded.resize(text.len() / 8 * 8 + 8, 0);
        let word = |chunk: &[u8]| {
            let word = Word::default();
            word.set(u64::from_le_bytes(chunk.try_into().unwrap()));
            word
        };
        padded.chunks(8).map(word).collect()
    }

    #[test]
    fn a_name_is_the_same_at_every_place_in_a_page_whatever_follows_it() {
        let mut memory = vec![0xffu8; 3 * SMALLEST_PAGE];
        let boundary = memory.as_ptr().align_offset(SMALLEST_PAGE) + SMALLEST_PAGE;
        for len in 0..20 {
            let text = &b"a\x01\x80\xffbcdefghijklmnopq"[..len];
            let mut hashes = Vec::new();
            for start in boundary - 24..boundary + 2 {
                memory.fill(start as u8 | 1);
                memory[start..start + len].copy_from_slice(text);
                memory[start + len] = 0;
                // SAFETY: the line above wrote the terminator.
                let name = unsafe { Name::new(memory[start..].as_ptr().cast()) }.unwrap();
                assert!(name.is(&stored(text)));
                assert!(!name.is(&stored(&[text, b"x"].concat())));
                assert!(len == 0 || !name.is(&stored(&text[..len - 1])));
                hashes.push(name.hash());
            }
            assert!(hashes.iter().all(|&hash| hash == hashes[0]));
        }
    }
}
