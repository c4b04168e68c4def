//! Operations on numbers, with the usual conversions.

use super::Obstacle;
use super::values::{Known, Number, Whole};
use crate::{Node, Operator, Scalar, Term, Unary};

impl Number {
    pub fn real(value: f64, scalar: Scalar) -> Self {
        // Such as the `1e6` of `int n = 1e6`.
        let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
        let whole = is_whole.then(|| Whole::constant(value as i64)).ok_or(Obstacle::NotLinear);
        Self { term: Term { scalar, node: Node::Real(value) }, whole }
    }

    /// The value of a literal, or of a whole number that no size went into.
    pub fn constant(&self) -> Option<f64> {
        match (&self.term.node, &self.whole) {
            (&Node::Real(value), _) => Some(value),
            (_, Ok(whole)) if whole.sizes == 0 => whole.as_constant().map(|it| it as f64),
            _ => None,
        }
    }

    pub fn converted(self, scalar: Scalar) -> Self {
        match (&self.term.node, self.whole.as_ref().ok().and_then(Whole::as_constant)) {
            _ if self.term.scalar == scalar => self,
            (&Node::Real(value), _) if scalar.is_real() => Self::real(value, scalar),
            (_, Some(value)) if scalar.is_real() => Self::real(value as f64, scalar),
            _ => match self.whole {
                Ok(whole) if !scalar.is_real() => whole.into(),
                whole => Self {
                    term: Term { scalar, node: Node::Unary(Unary::Convert, self.term.into()) },
                    whole,
                },
            },
        }
    }

    pub fn unary(self, operation: Unary) -> Self {
        let whole = match (&self.term.node, operation) {
            (&Node::Real(value), Unary::Negate) => return Self::real(-value, self.term.scalar),
            (_, Unary::Negate) => {
                self.whole.and_then(|it| Whole::constant(0).combine(Operator::Subtract, &it))
            }
            _ => self.whole.and(Err(Obstacle::NotLinear)),
        };
        Self::known_or(
            whole,
            Term { scalar: self.term.scalar, node: Node::Unary(operation, self.term.into()) },
        )
    }

    pub fn binary(self, operator: Operator, other: Self) -> Self {
        let common = self.term.scalar.max(other.term.scalar).max(Scalar::INT);
        if common.is_real()
            && let Some(right) = other.constant()
        {
            let folded = self.constant().and_then(|left| match operator {
                Operator::Add => Some(left + right),
                Operator::Subtract => Some(left - right),
                Operator::Multiply => Some(left * right),
                Operator::Divide => Some(left / right),
                _ => None,
            });
            if let Some(folded) = folded.filter(|&it| (it as f32).is_normal()) {
                return Self::real(folded, common);
            }
            // A power of two has an exact reciprocal, which every compiler multiplies by.
            if operator == Operator::Divide && right.is_normal() && right.to_bits() << 12 == 0 {
                return self.binary(Operator::Multiply, Self::real(1.0 / right, common));
            }
        }
        let whole = match (&self.whole, &other.whole) {
            (Ok(left), Ok(right)) if !common.is_real() => left.combine(operator, right),
            (Err(why), _) | (_, Err(why)) => Err(why.clone()),
            _ => Err(Obstacle::NotLinear),
        };
        let operands = match operator {
            Operator::And | Operator::Or => [self.term, other.term],
            _ => [self.converted(common).term, other.converted(common).term],
        };
        let scalar = if operator.is_logical() { Scalar::INT } else { common };
        Self::known_or(whole, Term { scalar, node: Node::Binary(operator, operands.into()) })
    }

    pub fn select(condition: Term, whole: Known<Whole>, then: Self, otherwise: Self) -> Self {
        let scalar = then.term.scalar.max(otherwise.term.scalar);
        let parts = [condition, then.converted(scalar).term, otherwise.converted(scalar).term];
        Self::known_or(whole, Term { scalar, node: Node::Select(parts.into()) })
    }

    fn known_or(whole: Known<Whole>, term: Term) -> Self {
        match whole {
            Ok(whole) if !term.scalar.is_real() => whole.into(),
            whole => Self { term, whole },
        }
    }
}
