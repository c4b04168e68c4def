//! The trace format for simple accesses: one 64-bit word each.
//!
//! Instrumented code writes a word with two stores. Both are aligned, because the program may have
//! turned alignment checking on.

/// From bit 0 up, the word has 48 address bits, a payload, the access size minus one, the marker
/// bit, the [escape bit](Self::ESCAPE) and the write bit. So the top byte holds every field but the
/// address and the payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PackedAccess(pub u64);

impl PackedAccess {
    pub const ADDRESS_BITS: u32 = 48;
    pub const PAYLOAD_BITS: u32 = Self::BYTES_SHIFT - Self::ADDRESS_BITS;
    pub const MAX_BYTES: u32 = 8;
    pub(crate) const BYTES_SHIFT: u32 = 58;
    pub(crate) const MARKER: u64 = 1 << 61;
    /// A word with this bit has another format, and [`crate::Pipeline::replay`] stops at it.
    pub const ESCAPE: u64 = 1 << 62;
    pub(crate) const WRITES_SHIFT: u32 = 63;

    /// Packs an access. The payload is for the caller, and the simulation ignores it.
    pub fn access(address: u64, bytes: u32, writes: bool, payload: u32) -> Self {
        assert!((1..=Self::MAX_BYTES).contains(&bytes) && payload >> Self::PAYLOAD_BITS == 0);
        let tag = u64::from(payload) << Self::ADDRESS_BITS
            | u64::from(bytes - 1) << Self::BYTES_SHIFT
            | u64::from(writes) << Self::WRITES_SHIFT;
        Self(Self(address).address() | tag)
    }

    /// Returns a marker, which is no access and carries 48 bits of `content` in place of the
    /// address.
    pub fn marker(content: u64) -> Self {
        Self(Self(content).address() | Self::MARKER)
    }

    #[inline(always)]
    pub fn is_escape(self) -> bool {
        self.0 & Self::ESCAPE != 0
    }

    #[inline(always)]
    pub fn is_marker(self) -> bool {
        self.0 & Self::MARKER != 0
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0 % (1 << Self::ADDRESS_BITS)
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        1 + (self.0 >> Self::BYTES_SHIFT) % u64::from(Self::MAX_BYTES)
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 >> Self::WRITES_SHIFT != 0
    }

    #[inline(always)]
    pub fn payload(self) -> u32 {
        (self.0 >> Self::ADDRESS_BITS) as u32 % (1 << Self::PAYLOAD_BITS)
    }
}
