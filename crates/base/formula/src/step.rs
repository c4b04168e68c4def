//! The steps that a formula is compiled to, and the arithmetic that carries them out.

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step<V> {
    Number(f64),
    Input(V),
    Apply(Operator),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

/// A type of value in which a formula can be evaluated.
pub trait Value {
    fn number(number: f64) -> Self;
    fn apply(self, operator: Operator, right: Self) -> Self;
}

impl Value for f64 {
    fn number(number: f64) -> Self {
        number
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        match operator {
            Operator::Add => self + right,
            Operator::Subtract => self - right,
            Operator::Multiply => self * right,
            Operator::Divide => self / right,
            Operator::Min => self.min(right),
            Operator::Max => self.max(right),
        }
    }
}

/// `None` is a missing input, and NaN is an undefined result such as a division by zero. Unlike
/// with `f64`, both propagate through `min`, `max` and `1 / x`.
impl Value for Option<f64> {
    fn number(number: f64) -> Self {
        Some(number)
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        let (left, right) = (self?, right?);
        let value = left.apply(operator, right);
        Some(if value.is_finite() && !left.is_nan() && !right.is_nan() { value } else { f64::NAN })
    }
}
