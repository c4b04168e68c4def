//! Operations on numbers, with the usual conversions.

use super::Obstacle;
use super::values::{Known, Number, Whole};
use crate::scalar::Constant;
use crate::{Affine, Node, Operator, Scalar, Term, Unary};

/// An `unsigned int` that moves by this much wraps around within a few iterations, as a hash does.
const WRAPPING_STEP: u64 = 1 << 28;

impl From<Constant> for Number {
    fn from(constant: Constant) -> Self {
        Self::integer(Whole::constant(constant.bits), constant.scalar)
    }
}

impl Number {
    pub fn literal(value: i64) -> Self {
        Constant::signed(value).into()
    }

    pub fn integer(whole: Whole, scalar: Scalar) -> Self {
        let operator = if whole.is_least { Operator::Min } else { Operator::Max };
        let term = |bound: &Affine| Term { scalar, node: Node::Integer(Box::new(*bound)) };
        let joined = whole.bounds[1..].iter().fold(term(&whole.bounds[0]), |left, right| Term {
            scalar,
            node: Node::Binary(operator, [left, term(right)].into()),
        });
        Self { term: joined, whole: Ok(whole) }
    }

    pub fn real(value: f64, scalar: Scalar) -> Self {
        let value = if scalar == Scalar::Real(4) { f64::from(value as f32) } else { value };
        // Such as the `1e6` of `int n = 1e6`.
        let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
        let whole = is_whole.then(|| Whole::constant(value as i64)).ok_or(Obstacle::NotLinear);
        Self { term: Term { scalar, node: Node::Real(value) }, whole }
    }

    /// Nothing is known of its value.
    pub fn computed(term: Term) -> Self {
        Self { term, whole: Err(Obstacle::NotLinear) }
    }

    /// Its value if it is a fixed whole number, with the sizes that went into that.
    fn fixed(&self) -> Option<(Constant, u64)> {
        let whole = self.whole.as_ref().ok()?;
        let scalar = if self.term.scalar.is_floating() { Scalar::LONG } else { self.term.scalar };
        Some((Constant { bits: whole.as_constant()?, scalar }, whole.sizes))
    }

    /// The value of a literal, or of a whole number that no size went into.
    pub fn constant(&self) -> Option<f64> {
        match (&self.term.node, self.fixed()) {
            (&Node::Real(value), _) => Some(value),
            (_, Some((constant, 0))) => Some(constant.value() as f64),
            _ => None,
        }
    }

    pub fn converted(self, scalar: Scalar) -> Self {
        let from = self.term.scalar;
        match (&self.term.node, self.fixed()) {
            _ if from == scalar => self,
            _ if from.is_complex() || scalar.is_complex() => self.converted_complex(scalar),
            (&Node::Real(value), _) if scalar.is_floating() => Self::real(value, scalar),
            (_, Some((constant, _))) if scalar.is_floating() => {
                Self::real(constant.value() as f64, scalar)
            }
            (_, Some((constant, sizes))) => Self::integer(
                Whole::new(Affine::constant(constant.converted(scalar).bits), sizes),
                scalar,
            ),
            _ => Self::known_or(
                self.whole,
                Term { scalar, node: Node::Unary(Unary::Convert, self.term.into()) },
            ),
        }
    }

    pub fn unary(self, operation: Unary) -> Self {
        let scalar = self.term.scalar.promoted();
        let whole = match (&self.term.node, operation) {
            (&Node::Real(value), Unary::Negate) => return Self::real(-value, scalar),
            (Node::Binary(Operator::Pair, parts), Unary::Negate) => {
                let [real, imaginary] = parts.clone().map(|it| Self::computed(it).unary(operation));
                return real.paired(imaginary, scalar);
            }
            (_, Unary::Negate) if self.whole.is_ok() && !scalar.is_floating() => {
                return Self::literal(0).binary(Operator::Subtract, self);
            }
            (_, Unary::Negate) => self
                .whole
                .clone()
                .and_then(|it| Whole::constant(0).combine(Operator::Subtract, &it)),
            _ => self.whole.clone().and(Err(Obstacle::NotLinear)),
        };
        let operand = self.converted(scalar).term.into();
        Self::known_or(whole, Term { scalar, node: Node::Unary(operation, operand) })
    }

    pub fn binary(self, operator: Operator, other: Self) -> Self {
        let common = self.term.scalar.common(other.term.scalar);
        if common.is_floating()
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
                return self.binary(Operator::Multiply, Self::real(1.0 / right, common.part()));
            }
        }
        let [left, right] = operator.operand_types(self.term.scalar, other.term.scalar);
        let scalar = match operator {
            _ if operator.is_logical() => Scalar::INT,
            Operator::ShiftLeft | Operator::ShiftRight => left,
            _ => common,
        };
        let whole = match (&self.whole, &other.whole) {
            (Ok(left), Ok(right)) if !common.is_floating() => {
                let folded = self.fixed().zip(other.fixed()).and_then(|(left, right)| {
                    let result = left.0.apply(operator, right.0)?;
                    Some(Whole::new(Affine::constant(result.bits), left.1 | right.1))
                });
                folded.map_or_else(|| linear(left, operator, right, scalar), Ok)
            }
            (Err(why), _) | (_, Err(why)) => Err(why.clone()),
            _ => Err(Obstacle::NotLinear),
        };
        let operands = [self.converted(left).term, other.converted(right).term];
        Self::known_or(whole, Term { scalar, node: Node::Binary(operator, operands.into()) })
    }

    pub fn select(condition: Term, whole: Known<Whole>, then: Self, otherwise: Self) -> Self {
        let scalar = then.term.scalar.common(otherwise.term.scalar);
        let parts = [condition, then.converted(scalar).term, otherwise.converted(scalar).term];
        Self::known_or(whole, Term { scalar, node: Node::Select(parts.into()) })
    }

    fn known_or(whole: Known<Whole>, term: Term) -> Self {
        match whole {
            Ok(whole) if !term.scalar.is_floating() => Self::integer(whole, term.scalar),
            whole => Self { term, whole },
        }
    }
}

/// The result as an affine form, unless its type makes it wrap around.
fn linear(left: &Whole, operator: Operator, right: &Whole, scalar: Scalar) -> Known<Whole> {
    if scalar != Scalar::Unsigned(4) {
        return left.combine(operator, right);
    }
    // Adding a number just below 2³² is how unsigned code steps back.
    let added = |whole: &Whole| match whole.as_constant() {
        Some(value) if operator == Operator::Add => {
            Whole::new(Affine::constant((value as i32).into()), whole.sizes)
        }
        _ => whole.clone(),
    };
    let result = added(left).combine(operator, &added(right))?;
    let wraps = |bound: &Affine| {
        bound.constant <= -(WRAPPING_STEP as i64)
            || bound.factors.iter().any(|factor| factor.unsigned_abs() >= WRAPPING_STEP)
    };
    if result.bounds.iter().any(wraps) { Err(Obstacle::NotLinear) } else { Ok(result) }
}
