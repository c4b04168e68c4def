//! The range of working-set sizes in a sweep.

use eaves_bench::{BenchError, series};
use eaves_result::Problem;
use eaves_text::units;

const DEFAULT_POINTS: usize = 40;

/// The sizes of a sweep, in bytes. Each benchmark has its own defaults for both ends.
#[derive(Debug, Clone, Copy, Default)]
pub struct SizeRange {
    pub from: Option<u64>,
    pub to: Option<u64>,
    /// The number of sizes.
    pub points: Option<usize>,
}

impl SizeRange {
    pub(super) fn is_given(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.points.is_some()
    }

    /// Lists the sizes. `first` and `last` are the defaults for the ends that were not given.
    pub(super) fn sizes(
        &self,
        first: u64,
        last: impl FnOnce() -> Result<u64, BenchError>,
    ) -> Result<Vec<u64>, BenchError> {
        let (first, last) = (self.from.unwrap_or(first), self.to.map_or_else(last, Ok)?);
        if first >= last {
            let [first, last] = [first, last].map(|bytes| units::format(bytes as f64, "B"));
            let cause = format!("the sweep would go from {first} to {last}");
            return Err(Problem::new(cause, "set --from below --to").into());
        }
        Ok(series::sizes(first, last, self.points.unwrap_or(DEFAULT_POINTS)))
    }
}
