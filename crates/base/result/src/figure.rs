//! A value with its origin, or the reason why there is no value.

use crate::{Origin, Problem};

pub static ZERO_DIVISOR: Problem = Problem::fixed(
    "its formula divides by zero there",
    "none is needed: the event in its denominator did not occur there",
);
pub static OVERFLOW: Problem =
    Problem::fixed("its formula overflows", "check the group's constants");
/// The cause for a socket's figure in the row of a thread.
pub static OF_SOCKETS: Problem =
    Problem::fixed("it belongs to a socket, and not to a thread", "see the socket's figure");
/// The cause for a thread's figure in the row of a socket.
pub static OF_THREADS: Problem =
    Problem::fixed("it belongs to threads, and not to a socket", "see the sum");

impl Problem {
    /// Whether the figure does not exist by definition, so that there is nothing to put right.
    pub fn is_harmless(&self) -> bool {
        *self == ZERO_DIVISOR || self.is_elsewhere()
    }

    /// Whether a thread's figure was asked of a socket, or a socket's figure of a thread.
    pub fn is_elsewhere(&self) -> bool {
        *self == OF_SOCKETS || *self == OF_THREADS
    }
}

/// The value of a quantity or a metric, or the reason why it is unavailable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    /// `share` is the fraction of the time for which the value was counted. The rest is
    /// extrapolated. `error` is half of an estimate's 95% interval, as a fraction of the value.
    Known {
        value: f64,
        origin: Origin,
        share: f32,
        error: f32,
    },
    Unavailable(&'static Problem),
}

impl Figure {
    pub fn new(value: f64, origin: Origin) -> Self {
        Self::Known { value, origin, share: 1.0, error: 0.0 }
    }

    pub fn with_error(mut self, fraction: f64) -> Self {
        if let Self::Known { error, .. } = &mut self {
            *error = fraction as f32;
        }
        self
    }

    /// Changes the value, and keeps its origin and its relative error.
    pub fn map(mut self, change: impl FnOnce(f64) -> f64) -> Self {
        if let Self::Known { value, .. } = &mut self {
            *value = change(*value);
        }
        self
    }

    /// The relative error of an estimate. Other figures have none.
    pub fn error(self) -> Option<f64> {
        match self {
            Self::Known { origin: Origin::Estimated, error, .. } => Some(error.into()),
            _ => None,
        }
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

    pub fn cause(self) -> Option<&'static Problem> {
        match self {
            Self::Known { .. } => None,
            Self::Unavailable(cause) => Some(cause),
        }
    }

    /// Applies an operation to two figures. The result has the weaker origin and the smaller share. The
    /// effects of their errors add up, as estimates of one run are not independent.
    pub fn combine(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        match (self, other) {
            (
                Self::Known { value: a, origin, share, error: error_a },
                Self::Known { value: b, origin: other_origin, share: other_share, error: error_b },
            ) => match operation(a, b) {
                value if value.is_finite() => {
                    let mut error = 0.0;
                    if error_a + error_b != 0.0 && value != 0.0 {
                        let (high_a, high_b) =
                            (a * (1.0 + f64::from(error_a)), b * (1.0 + f64::from(error_b)));
                        let shift = (operation(high_a, b) - value).abs()
                            + (operation(a, high_b) - value).abs();
                        error = (shift / value.abs()) as f32;
                    }
                    Self::Known {
                        value,
                        origin: origin.max(other_origin),
                        share: share.min(other_share),
                        error,
                    }
                }
                _ => Self::Unavailable(&OVERFLOW),
            },
            (unavailable @ Self::Unavailable(_), _) | (_, unavailable) => unavailable,
        }
    }

    /// A count and its time have independent errors.
    pub fn divide(self, divisor: Self) -> Self {
        match (self, divisor) {
            (Self::Known { .. }, Self::Known { value: 0.0, .. }) => {
                Self::Unavailable(&ZERO_DIVISOR)
            }
            (Self::Known { error: a, .. }, Self::Known { error: b, .. }) => {
                self.combine(divisor, |a, b| a / b).with_error(a.hypot(b).into())
            }
            _ => self.combine(divisor, |a, b| a / b),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    /// The larger of two figures is no less certain than the worse of them.
    pub fn max(self, other: Self) -> Self {
        let larger = self.combine(other, f64::max);
        let reach = |it: Self| it.value().unwrap_or(0.0) * (1.0 + it.error().unwrap_or(0.0));
        match larger.value() {
            Some(value) if value > 0.0 => {
                larger.with_error(reach(self).max(reach(other)) / value - 1.0)
            }
            _ => larger,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(value: f64) -> Figure {
        Figure::new(value, Origin::Exact)
    }

    #[test]
    fn a_result_has_the_weakest_origin_and_the_smallest_share() {
        let scaled =
            |value| Figure::Known { value, origin: Origin::Scaled, share: 0.5, error: 0.0 };
        assert_eq!(exact(8.0).divide(scaled(4.0)), scaled(2.0));
        assert_eq!(
            Figure::new(8.0, Origin::Perturbed).plus(scaled(4.0)).origin(),
            Origin::Perturbed
        );
    }

    #[test]
    fn an_unavailable_operand_passes_its_cause_on() {
        let missing = Figure::Unavailable(&OF_SOCKETS);
        assert_eq!([missing.divide(exact(0.0)), exact(1.0).plus(missing)], [missing; 2]);
    }

    #[test]
    fn errors_add_up_in_a_sum_and_are_independent_in_a_ratio() {
        let estimate = |value, error| Figure::new(value, Origin::Estimated).with_error(error);
        assert_eq!(estimate(8.0, 0.25).plus(estimate(24.0, 0.125)).error(), Some(5.0 / 32.0));
        assert_eq!(estimate(8.0, 0.375).divide(estimate(2.0, 0.5)).error(), Some(0.625));
        assert_eq!(estimate(8.0, 0.25).combine(exact(-3.0), |a, b| a * b).error(), Some(0.25));
        assert_eq!(exact(8.0).divide(exact(2.0)).error(), None);
    }

    #[test]
    fn the_error_of_a_maximum_does_not_grow_with_the_number_of_threads() {
        let estimate = |value, error| Figure::new(value, Origin::Estimated).with_error(error);
        let slowest = [estimate(8.0, 0.125); 64].into_iter().reduce(Figure::max);
        assert_eq!(slowest, Some(estimate(8.0, 0.125)));
        assert_eq!(exact(8.0).max(estimate(6.0, 0.5)), estimate(8.0, 0.125));
        assert_eq!(exact(8.0).max(exact(6.0)), exact(8.0));
    }

    #[test]
    fn nothing_is_infinite() {
        assert_eq!(exact(0.0).divide(exact(0.0)).cause(), Some(&ZERO_DIVISOR));
        assert_eq!(exact(f64::MAX).plus(exact(f64::MAX)).cause(), Some(&OVERFLOW));
    }
}
