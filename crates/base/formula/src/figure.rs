//! Evaluates formulas over figures, so that a result inherits the origins of its inputs.

use eaves_result::{Figure, Origin};

use crate::{Operator, Value};

impl Value for Figure {
    fn number(number: f64) -> Self {
        Self::new(number, Origin::Exact)
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        let both_scaled = [self, right].iter().all(|figure| figure.origin() == Origin::Scaled);
        match operator {
            Operator::Divide => self.divide(right),
            // Errors of extrapolation can make the smaller of two counts appear larger.
            Operator::Subtract if both_scaled => self.combine(right, |a, b| (a - b).max(0.0)),
            _ => self.combine(right, |a, b| a.apply(operator, b)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Formula;

    fn evaluate(text: &str, loads: Figure, stores: Figure) -> Figure {
        Formula::parse(text, |name| {
            Ok::<_, std::convert::Infallible>(if name == "loads" { loads } else { stores })
        })
        .unwrap()
        .evaluate(|&figure| figure)
    }

    fn exact(value: f64) -> Figure {
        Figure::new(value, Origin::Exact)
    }

    #[test]
    fn a_result_has_the_weakest_origin_of_its_inputs() {
        let scaled = Figure::Known { value: 4.0, origin: Origin::Scaled, share: 0.5, error: 0.0 };
        assert_eq!(
            evaluate("loads / stores", exact(8.0), scaled),
            Figure::Known { value: 2.0, origin: Origin::Scaled, share: 0.5, error: 0.0 }
        );
        assert_eq!(
            evaluate("loads / stores", Figure::new(8.0, Origin::Perturbed), scaled).origin(),
            Origin::Perturbed
        );
        let missing = Figure::Unavailable(&eaves_result::figure::OF_SOCKETS);
        for text in ["0 * loads", "stores / loads", "loads / 0", "max(stores, loads)"] {
            assert_eq!(evaluate(text, missing, exact(1.0)), missing, "{text}");
        }
    }

    #[test]
    fn nothing_is_infinite() {
        assert_eq!(
            evaluate("loads / stores", exact(0.0), exact(0.0)).cause(),
            Some(&eaves_result::figure::ZERO_DIVISOR)
        );
        assert_eq!(
            evaluate("1e300 * loads", exact(1e300), exact(0.0)).cause(),
            Some(&eaves_result::figure::OVERFLOW)
        );
    }

    #[test]
    fn a_difference_of_multiplexed_events_is_never_negative() {
        let scaled =
            |value| Figure::Known { value, origin: Origin::Scaled, share: 0.5, error: 0.0 };
        assert_eq!(evaluate("loads - stores", scaled(99.0), scaled(100.0)), scaled(0.0));
        assert_eq!(evaluate("loads - stores", exact(99.0), exact(100.0)), exact(-1.0));
    }
}
