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
            // Two extrapolated counts can come out in the wrong order.
            Operator::Subtract if both_scaled => self.combine(right, |a, b| (a - b).max(0.0)),
            _ => self.combine(right, |a, b| a.apply(operator, b)),
        }
    }
}
