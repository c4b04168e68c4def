//! Measures what the TLBs cost a walk down a matrix's column.

use super::survey::Survey;
use crate::BenchError;
use crate::system::pages::{PageSize, Pages};

/// The sizes that second-level TLBs have.
const TLB_SIZES: [usize; 4] = [1536, 2048, 3072, 4096];
const BEYOND_ANY_TLB: usize = 8192;
/// Each load is to the next page, and to the next cache set.
const STRIDE: usize = 4096 + 64;

/// The cycles of a load that the second TLB serves, that TLB's entries, and the cycles of a load that misses it.
pub struct Translation {
    pub refill: f64,
    pub entries: usize,
    pub walk: f64,
}

impl Survey<'_> {
    pub(super) fn translation(&self) -> Result<Translation, BenchError> {
        let mut pages = Pages::new(BEYOND_ANY_TLB * STRIDE, PageSize::Small)
            .map_err(BenchError::system("allocate memory"))?;
        pages.bytes_mut().iter_mut().step_by(STRIDE).for_each(|it| *it = 1);
        let (rows, _) = pages.bytes().as_chunks::<STRIDE>();
        let cycles = |entries: usize| {
            // A TLB's sets never fill evenly.
            let rows = &rows[..entries * 7 / 8];
            let walk = |passes| {
                for _ in 0..passes {
                    std::hint::black_box(
                        std::hint::black_box(rows).iter().fold(0, |all, row| all ^ row[0]),
                    );
                }
            };
            Ok::<_, BenchError>(self.least_cycles([&walk])?[0] / rows.len() as f64)
        };
        let refill = cycles(TLB_SIZES[0])?;
        let (walk, mut entries) = (cycles(BEYOND_ANY_TLB)?.max(refill), TLB_SIZES[0]);
        for &size in TLB_SIZES[1..].iter().rev() {
            if cycles(size)? <= refill.midpoint(walk) {
                entries = size;
                break;
            }
        }
        Ok(Translation { refill, entries, walk })
    }
}
