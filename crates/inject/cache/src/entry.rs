//! The 32-bit word that represents a cache line in a way.

/// The contents of a way: a line number shifted left by one, with [`DIRTY`] in bit 0. The higher
/// bits of the line number, which do not fit, are [hashed](crate::line_mapper) into the others.
pub type Entry = u32;
pub const DIRTY: Entry = 1;
/// The entry of an invalid way.
pub const EMPTY: Entry = 0;
/// The difference between the entries of two consecutive lines.
pub const NEXT_LINE: Entry = 2;

#[inline(always)]
pub fn same_line(a: Entry, b: Entry) -> bool {
    a ^ b <= DIRTY
}
