//! How addresses become entries.
//!
//! An entry has 31 bits for a line, which cover a *zone* of 128 GiB with lines of 64 bytes. Each zone
//! and each process adds an offset of its own, so that lines at a round distance never count as one.

use crate::Packed;
use crate::cache::{DIRTY, Entry, NEXT_LINE};
use crate::lanes::Lanes;

const ZONE_BITS: u32 = Entry::BITS - 1;
/// Offsets are in the top 11 bits of an entry, above the index of a set. The steps are odd, so 2048
/// offsets in a row differ, and near 2048 times an irrational number, so neighbours lie far apart.
const ZONE_STEP: Entry = 1265 << 21;
const PROCESS_STEP: Entry = 849 << 21;
/// Keeps address 0 from looking like an empty way.
const FIRST_OFFSET: Entry = 1 << 31;

#[derive(Clone, Copy)]
pub struct Lines {
    pub shift: u32,
    offset: Entry,
}

impl Lines {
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

    /// How many an access of at least one byte touches.
    #[inline(always)]
    pub fn touched(self, address: u64, bytes: u64) -> u64 {
        1 + (((address & (self.bytes() - 1)) + bytes - 1) >> self.shift)
    }

    /// From as much of the address as a packed word has.
    #[inline(always)]
    pub fn entry(self, address: u64) -> Entry {
        let line = Packed(address).address() >> self.shift;
        let zone_offset = ((line >> ZONE_BITS) as u32).wrapping_mul(ZONE_STEP);
        ((line as u32) << 1).wrapping_add(zone_offset).wrapping_add(self.offset)
    }

    /// The same for the halves of several.
    #[inline(always)]
    pub fn entries<L: Lanes>(self, [low, high]: [L; 2]) -> L {
        let high = high.and(L::all((1 << (Packed::ADDRESS_BITS - u32::BITS)) - 1));
        let doubled =
            low.shifted_down(self.shift - 1).or(high.shifted_up(u32::BITS + 1 - self.shift));
        let zones = high.shifted_down(ZONE_BITS + self.shift - u32::BITS);
        doubled
            .without(L::all(DIRTY))
            .plus(zones.times(L::all(ZONE_STEP)))
            .plus(L::all(self.offset))
    }

    /// The same for a group of addresses that are `step` apart, as far as they are in one zone.
    #[inline(always)]
    pub fn entries_along<L: Lanes>(self, address: u64, step: i64) -> L {
        // Lines and the offsets in them are added apart, so that both fit a lane.
        let offset = self.bytes() as u32 - 1;
        let carries = L::counting(address as u32 & offset, step as u32 & offset);
        let entry_step = ((step >> self.shift) as u32).wrapping_mul(NEXT_LINE);
        L::counting(self.entry(address), entry_step)
            .plus(carries.shifted_down(self.shift).shifted_up(1))
    }
}
