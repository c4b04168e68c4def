//! A memory reference of a loop, whose address advances by a constant stride.

use crate::access_type::AccessType;
use crate::line_mapper::LineMapper;
use crate::simd::LANES;

/// The addresses that one memory reference of a loop touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream {
    /// The address in the first iteration.
    pub address: u64,
    /// The size of each access, which must not be 0.
    pub bytes: u64,
    pub stride: i64,
    pub access_type: AccessType,
}

impl Stream {
    #[inline(always)]
    pub(crate) fn at(&self, iteration: u64) -> u64 {
        self.address.wrapping_add(iteration.wrapping_mul(self.stride as u64))
    }

    /// Returns the lowest address that the stream touches, and the size of the range from there.
    #[inline(always)]
    pub(crate) fn extent(&self, iterations: u64) -> (u64, u64) {
        let (start, end) = (self.address, self.at(iterations - 1));
        let (low, high) = if self.stride < 0 { (end, start) } else { (start, end) };
        (low, high.wrapping_sub(low).wrapping_add(self.bytes))
    }

    /// Returns how many of the `iterations` stay in the stream's first zone, but at least 1.
    #[inline(always)]
    pub(crate) fn iterations_in_zone(&self, iterations: u64, zone_bytes: u64) -> u64 {
        let (low, bytes) = self.extent(iterations);
        if (low & (zone_bytes - 1)).saturating_add(bytes) <= zone_bytes {
            return iterations;
        }
        crate::hint::cold_path();
        let below = self.address & (zone_bytes - 1);
        let Some(above) = zone_bytes.checked_sub(below + self.bytes) else { return 1 };
        let room = if self.stride < 0 { below } else { above };
        (room / self.stride.unsigned_abs().max(1) + 1).min(iterations)
    }

    /// Whether the stream skips no line.
    #[inline(always)]
    pub(crate) fn is_dense(&self, line: u64) -> bool {
        match self.access_type {
            AccessType::NonTemporalStore => self.stride.unsigned_abs() == self.bytes,
            access_type => access_type.is_plain() && self.stride.unsigned_abs() < self.bytes + line,
        }
    }

    /// Whether each access stays within one line, and eight consecutive accesses map to different
    /// sets. `span` is the size of one way.
    #[inline(always)]
    pub(crate) fn is_scattered(&self, line: u64, span: u64) -> bool {
        let unit = self.bytes.next_power_of_two();
        let is_apart = |steps: u64| {
            (line..=span - line).contains(&(steps.wrapping_mul(self.stride as u64) & (span - 1)))
        };
        self.access_type.is_plain()
            && unit <= line
            && (self.address | self.stride as u64) & (unit - 1) == 0
            && (1..LANES as u64).all(is_apart)
    }

    /// Whether this stream may touch a line of a loop-invariant one.
    #[inline(always)]
    pub(crate) fn may_overlap(&self, invariant: &Self, iterations: u64, lines: LineMapper) -> bool {
        let ((low, bytes), margin) = (self.extent(iterations), invariant.bytes + lines.bytes());
        invariant.address.wrapping_sub(low).wrapping_add(margin) < bytes + margin + lines.bytes()
    }
}
