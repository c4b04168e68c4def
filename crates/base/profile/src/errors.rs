//! How far counts that were estimated from windows may be off.

use eaves_result::{Figure, Origin, Problem};
use serde::{Deserialize, Serialize};

/// The most levels of cache that a run simulates.
pub const MAX_CACHE_LEVELS: usize = 3;

/// An estimate with a larger relative error is not given.
const MAX_ERROR: f64 = 0.5;

static UNCOVERED: Problem = Problem::fixed(
    "the windows saw too little of this code to estimate its work within 50%",
    "let the program run for longer, or add --replay, which counts everything in a second run",
);

/// The kinds of count that have an error of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Instructions,
    Flops,
    /// The bytes of loads and stores.
    Accesses,
    /// The lines that the cache with this index exchanges with the level beyond it.
    Lines(usize),
}

impl Measure {
    pub const ALL: [Self; 3 + MAX_CACHE_LEVELS] = [
        Self::Instructions,
        Self::Flops,
        Self::Accesses,
        Self::Lines(0),
        Self::Lines(1),
        Self::Lines(2),
    ];

    pub fn index(self) -> usize {
        match self {
            Self::Instructions => 0,
            Self::Flops => 1,
            Self::Accesses => 2,
            Self::Lines(level) => 3 + level,
        }
    }
}

/// For each [`Measure`], half of its 95% interval, in its own unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Errors(pub [f64; Measure::ALL.len()]);

impl Errors {
    pub fn of(&self, measure: Measure) -> f64 {
        self.0[measure.index()]
    }

    /// Combines them with other errors, one measure at a time.
    pub fn with(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|index| combine(self.0[index], other.0[index])))
    }
}

/// An estimate with this relative error. A negligible one is given however uncertain it is.
pub fn estimate(value: f64, error: f64, is_negligible: bool) -> Figure {
    match error <= MAX_ERROR || is_negligible {
        true => Figure::new(value, Origin::Estimated).with_error(error),
        false => Figure::Unavailable(&UNCOVERED),
    }
}
