//! An access in one word, which two stores of instrumented code can write. Those are aligned, as a
//! program may have the processor check that.

/// From the lowest bit on: 48 bits of the address, the note, the access's bytes less one, whether
/// it is blank, [`Packed::FOREIGN`], and whether it writes. So the top byte has all but the note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packed(pub u64);

impl Packed {
    pub const ADDRESS_BITS: u32 = 48;
    pub const NOTE_BITS: u32 = Self::BYTES_SHIFT - Self::ADDRESS_BITS;
    pub const MOST_BYTES: u32 = 8;
    pub(crate) const BYTES_SHIFT: u32 = 58;
    pub(crate) const BLANK: u64 = 1 << 61;
    /// A word with this bit is not packed, and [`crate::Port::replay`] stops at it.
    pub const FOREIGN: u64 = 1 << 62;
    pub(crate) const WRITES_SHIFT: u32 = 63;

    /// The simulation ignores the note.
    pub fn access(address: u64, bytes: u32, writes: bool, note: u32) -> Self {
        assert!((1..=Self::MOST_BYTES).contains(&bytes) && note >> Self::NOTE_BITS == 0);
        let tag = u64::from(note) << Self::ADDRESS_BITS
            | u64::from(bytes - 1) << Self::BYTES_SHIFT
            | u64::from(writes) << Self::WRITES_SHIFT;
        Self(Self(address).address() | tag)
    }

    /// No access, but 48 bits in the place of the address.
    pub fn blank(content: u64) -> Self {
        Self(Self(content).address() | Self::BLANK)
    }

    #[inline(always)]
    pub fn is_foreign(self) -> bool {
        self.0 & Self::FOREIGN != 0
    }

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.0 & Self::BLANK != 0
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0 % (1 << Self::ADDRESS_BITS)
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        1 + (self.0 >> Self::BYTES_SHIFT) % u64::from(Self::MOST_BYTES)
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 >> Self::WRITES_SHIFT != 0
    }

    #[inline(always)]
    pub fn note(self) -> u32 {
        (self.0 >> Self::ADDRESS_BITS) as u32 % (1 << Self::NOTE_BITS)
    }
}
