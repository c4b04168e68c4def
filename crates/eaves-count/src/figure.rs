//! A number that knows where it came from, or why there is none.

pub use eaves_formula::Origin;

use crate::cause::{self, Cause};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    /// `share` is the part of the time for which it was counted; the rest is extrapolated.
    Known {
        value: f64,
        origin: Origin,
        share: f32,
    },
    Unavailable(&'static Cause),
}

impl Figure {
    pub fn new(value: f64, origin: Origin) -> Self {
        Self::Known { value, origin, share: 1.0 }
    }

    pub fn value(self) -> Option<f64> {
        match self {
            Self::Known { value, .. } => Some(value),
            Self::Unavailable(_) => None,
        }
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::Known { origin, .. } => origin,
            Self::Unavailable(_) => Origin::Unavailable,
        }
    }

    pub fn cause(self) -> Option<&'static Cause> {
        match self {
            Self::Known { .. } => None,
            Self::Unavailable(cause) => Some(cause),
        }
    }

    /// The result is no better than the weaker of the two.
    pub fn combine(self, other: Self, operation: impl FnOnce(f64, f64) -> f64) -> Self {
        match (self, other) {
            (
                Self::Known { value: a, origin, share },
                Self::Known { value: b, origin: other_origin, share: other_share },
            ) => match operation(a, b) {
                value if value.is_finite() => Self::Known {
                    value,
                    origin: origin.max(other_origin),
                    share: share.min(other_share),
                },
                _ => Self::Unavailable(&cause::OVERFLOW),
            },
            (unavailable @ Self::Unavailable(_), _) | (_, unavailable) => unavailable,
        }
    }

    pub fn divide(self, divisor: Self) -> Self {
        match (self.value(), divisor.value()) {
            (Some(_), Some(0.0)) => Self::Unavailable(&cause::ZERO_DIVISOR),
            _ => self.combine(divisor, |a, b| a / b),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, |a, b| a + b)
    }
}
