//! The statistics over threads that tables and CSV list after the sum.

use eaves_count::Spread;
use eaves_result::Figure;

#[derive(Clone, Copy)]
pub enum Statistic {
    Min,
    Max,
    Mean,
}

impl Statistic {
    pub const ALL: [Self; 3] = [Self::Min, Self::Max, Self::Mean];

    pub fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::Mean => "mean",
        }
    }

    pub fn of(self, spread: Spread) -> Figure {
        match self {
            Self::Min => spread.min,
            Self::Max => spread.max,
            Self::Mean => spread.mean,
        }
    }
}
