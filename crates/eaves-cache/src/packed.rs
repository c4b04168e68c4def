//! An access in one word, which two stores of instrumented code can write.

/// The low 40 bits of the address, above a tag. The tag has, from its lowest bit on: whether it
/// writes, [`Packed::FOREIGN`], whether it is blank, its bytes less one, and the note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packed(pub u64);

impl Packed {
    pub const TAG_BITS: u32 = 24;
    pub const MOST_BYTES: u32 = 8;
    pub const NOTE_BITS: u32 = Self::TAG_BITS - Self::NOTE_SHIFT;
    /// A word with this bit is not packed, and [`crate::Port::replay`] stops at it.
    pub const FOREIGN: u64 = 2;
    pub(crate) const BLANK: u32 = 4;
    pub(crate) const BYTES_SHIFT: u32 = 3;
    const NOTE_SHIFT: u32 = 6;

    /// The simulation ignores the note.
    pub fn access(address: u64, bytes: u32, writes: bool, note: u32) -> Self {
        assert!((1..=Self::MOST_BYTES).contains(&bytes) && note >> Self::NOTE_BITS == 0);
        let tag = u32::from(writes) | (bytes - 1) << Self::BYTES_SHIFT | note << Self::NOTE_SHIFT;
        Self(address << Self::TAG_BITS | u64::from(tag))
    }

    /// No access, but 40 bits in the place of the address.
    pub fn blank(content: u64) -> Self {
        Self(content << Self::TAG_BITS | u64::from(Self::BLANK))
    }

    #[inline(always)]
    pub fn is_foreign(self) -> bool {
        self.0 & Self::FOREIGN != 0
    }

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.0 as u32 & Self::BLANK != 0
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0 >> Self::TAG_BITS
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        1 + (self.0 >> Self::BYTES_SHIFT) % u64::from(Self::MOST_BYTES)
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub fn note(self) -> u32 {
        (self.0 as u32 >> Self::NOTE_SHIFT) % (1 << Self::NOTE_BITS)
    }
}
