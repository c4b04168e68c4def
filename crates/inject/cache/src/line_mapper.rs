//! Maps addresses to the 32-bit entries that the caches store.
//!
//! An entry has 31 bits for the line number. With 64-byte lines they cover 128 GiB, which is called
//! a *zone*. Each zone and each process adds its own offset, so that lines a large power of two
//! apart do not alias.

use crate::entry::{DIRTY, Entry, NEXT_LINE};
use crate::packed::PackedAccess;
use crate::simd::Simd;

const ZONE_BITS: u32 = Entry::BITS - 1;
/// The offsets occupy the top 11 bits of an entry, above the set index. The steps are odd, so 2048
/// consecutive offsets all differ. They are close to 2048 times an irrational number, so
/// consecutive offsets lie far apart.
const ZONE_STEP: Entry = 1265 << 21;
const PROCESS_STEP: Entry = 849 << 21;
/// Keeps address 0 from looking like an empty way.
const FIRST_OFFSET: Entry = 1 << 31;

/// The mapping for one line size and one process.
#[derive(Clone, Copy)]
pub struct LineMapper {
    pub shift: u32,
    offset: Entry,
}

impl LineMapper {
    pub fn new(bytes: u32, process: u32) -> Self {
        let offset = FIRST_OFFSET.wrapping_add(process.wrapping_mul(PROCESS_STEP));
        Self { shift: bytes.trailing_zeros(), offset }
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        1 << self.shift
    }

    /// Within a zone, consecutive lines have consecutive entries.
    #[inline(always)]
    pub fn zone_bytes(self) -> u64 {
        self.bytes() << ZONE_BITS
    }

    /// Returns how many lines an access of at least one byte touches.
    #[inline(always)]
    pub fn touched(self, address: u64, bytes: u64) -> u64 {
        1 + (((address & (self.bytes() - 1)) + bytes - 1) >> self.shift)
    }

    /// Returns the entry of an address's line. Only the 48 address bits of a packed access count.
    #[inline(always)]
    pub fn entry(self, address: u64) -> Entry {
        let line = PackedAccess(address).address() >> self.shift;
        let zone_offset = ((line >> ZONE_BITS) as u32).wrapping_mul(ZONE_STEP);
        ((line as u32) << 1).wrapping_add(zone_offset).wrapping_add(self.offset)
    }

    /// Does the same as [`Self::entry`] for eight addresses, given as their low and high halves.
    #[inline(always)]
    pub fn entries<V: Simd>(self, [low, high]: [V; 2]) -> V {
        let high = high.and(V::splat((1 << (PackedAccess::ADDRESS_BITS - u32::BITS)) - 1));
        let doubled =
            low.shift_right(self.shift - 1).or(high.shift_left(u32::BITS + 1 - self.shift));
        let zones = high.shift_right(ZONE_BITS + self.shift - u32::BITS);
        doubled
            .and_not(V::splat(DIRTY))
            .add(zones.mul(V::splat(ZONE_STEP)))
            .add(V::splat(self.offset))
    }

    /// Returns the entries of eight addresses that are `step` apart. They are valid up to the end
    /// of the first address's zone.
    #[inline(always)]
    pub fn entries_along<V: Simd>(self, address: u64, step: i64) -> V {
        // Line numbers and offsets within a line are added separately, so that both fit in a lane.
        let offset = self.bytes() as u32 - 1;
        let carries = V::ramp(address as u32 & offset, step as u32 & offset);
        let entry_step = ((step >> self.shift) as u32).wrapping_mul(NEXT_LINE);
        V::ramp(self.entry(address), entry_step).add(carries.shift_right(self.shift).shift_left(1))
    }
}
