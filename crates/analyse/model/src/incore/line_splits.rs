//! Counts cache-line splits. A vector that spans two lines takes two L1 accesses, which llvm-mca
//! cannot know.

use eaves_source::{Access, Nest, gcd};

use crate::work::moving_accesses;

/// The fraction of the vector loads, or stores, that are split. Arrays are assumed to start on a line.
pub fn fraction(nest: &Nest, writes: bool, vector_bytes: u64, line_bytes: u64) -> f64 {
    let (middle, inner, vector) = (nest.middle(), nest.loops.len() - 1, vector_bytes as i64);
    let misaligned = |access: &Access| {
        let (stride, bytes) = (nest.inner_stride(access), i64::from(access.scalar.bytes()));
        if stride.abs() != bytes || vector <= bytes {
            return 0.0;
        }
        let offset = nest.normalised_offset(access.offset, &middle, 0);
        // Rows start at each multiple of this alignment equally often.
        let alignment = offset.factors[..inner].iter().copied().fold(vector, gcd);
        let edge = offset.constant + if stride < 0 { bytes } else { 0 };
        if edge % alignment == 0 { 1.0 - alignment as f64 / vector as f64 } else { 1.0 }
    };
    let own: Vec<f64> =
        moving_accesses(nest).filter(|it| it.writes == writes).map(misaligned).collect();
    // A misaligned stream has one split access in each line.
    own.iter().sum::<f64>() / own.len().max(1) as f64
        * (vector_bytes as f64 / line_bytes as f64).min(1.0)
}
