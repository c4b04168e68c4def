//! Recognises a formula that is a weighted sum of its inputs.

use crate::{Formula, Operator, Value};

enum Shape<'a, V> {
    Constant(f64),
    Sum(Vec<(&'a V, f64)>),
    Other,
}

impl<V> Value for Shape<'_, V> {
    fn number(number: f64) -> Self {
        Self::Constant(number)
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        use Operator::{Add, Divide, Multiply, Subtract};
        let scaled = |terms: Vec<_>, factor: f64| {
            terms.into_iter().map(move |(input, weight): (_, f64)| (input, weight * factor))
        };
        match (self, operator, right) {
            (Self::Constant(a), _, Self::Constant(b)) => Self::Constant(a.apply(operator, b)),
            (Self::Sum(terms), Multiply, Self::Constant(factor))
            | (Self::Constant(factor), Multiply, Self::Sum(terms)) => {
                Self::Sum(scaled(terms, factor).collect())
            }
            (Self::Sum(terms), Divide, Self::Constant(divisor)) => {
                Self::Sum(scaled(terms, 1.0 / divisor).collect())
            }
            (Self::Sum(mut terms), Add | Subtract, Self::Sum(more)) => {
                terms.extend(scaled(more, if operator == Add { 1.0 } else { -1.0 }));
                Self::Sum(terms)
            }
            (sum, Add | Subtract, Self::Constant(0.0)) | (Self::Constant(0.0), Add, sum) => sum,
            _ => Self::Other,
        }
    }
}

impl<V> Formula<V> {
    /// Returns each use of an input with its weight, or `None` if the formula is not a weighted
    /// sum.
    pub fn weights(&self) -> Option<Vec<(&V, f64)>> {
        match self.evaluate(|input| Shape::Sum(vec![(input, 1.0)])) {
            Shape::Sum(terms) => Some(terms),
            Shape::Constant(0.0) => Some(Vec::new()),
            Shape::Constant(_) | Shape::Other => None,
        }
    }
}
