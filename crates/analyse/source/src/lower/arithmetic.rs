//! Arithmetic on abstract numbers, with C's usual conversions and constant folding.

use super::symbolic::{Resolved, SymbolicInt};
use super::values::Number;
use crate::constant::Constant;
use crate::{Affine, Node, Operator, Scalar, Term, Unary, UnsupportedReason};

/// An `unsigned int` with a step this large wraps around within a few iterations, as in a hash
/// function.
const WRAPPING_STEP: u64 = 1 << 28;

impl From<Constant> for Number {
    fn from(constant: Constant) -> Self {
        Self::integer(SymbolicInt::constant(constant.bits), constant.scalar)
    }
}

impl Number {
    pub fn literal(value: i64) -> Self {
        Constant::signed(value).into()
    }

    pub fn integer(symbolic: SymbolicInt, scalar: Scalar) -> Self {
        let operator = if symbolic.is_min { Operator::Min } else { Operator::Max };
        let term = |bound: &Affine| Term { scalar, node: Node::Integer(Box::new(*bound)) };
        let joined = symbolic.bounds[1..].iter().fold(term(&symbolic.bounds[0]), |left, right| {
            Term { scalar, node: Node::Binary(operator, [left, term(right)].into()) }
        });
        Self { term: joined, symbolic: Ok(symbolic) }
    }

    pub fn real(value: f64, scalar: Scalar) -> Self {
        let value = if scalar == Scalar::Real(4) { f64::from(value as f32) } else { value };
        // A real literal can serve as an integer, like the `1e6` in `int n = 1e6`.
        let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
        let symbolic = is_whole
            .then(|| SymbolicInt::constant(value as i64))
            .ok_or(UnsupportedReason::NotAffine);
        Self { term: Term { scalar, node: Node::Real(value) }, symbolic }
    }

    /// A number whose value is known only at run time.
    pub fn computed(term: Term) -> Self {
        Self { term, symbolic: Err(UnsupportedReason::NotAffine) }
    }

    /// The value, if it is a constant integer, and the bit set of the sizes that it depends on.
    fn fixed(&self) -> Option<(Constant, u64)> {
        let symbolic = self.symbolic.as_ref().ok()?;
        let scalar = if self.term.scalar.is_floating() { Scalar::LONG } else { self.term.scalar };
        Some((Constant { bits: symbolic.as_constant()?, scalar }, symbolic.sizes))
    }

    /// The value of a literal, or of an integer that depends on no named size.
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
                SymbolicInt::new(Affine::constant(constant.converted(scalar).bits), sizes),
                scalar,
            ),
            _ => Self::known_or(
                self.symbolic,
                Term { scalar, node: Node::Unary(Unary::Convert, self.term.into()) },
            ),
        }
    }

    pub fn unary(self, operation: Unary) -> Self {
        let scalar = self.term.scalar.promoted();
        let symbolic = match (&self.term.node, operation) {
            (&Node::Real(value), Unary::Negate) => return Self::real(-value, scalar),
            (Node::Binary(Operator::Pair, parts), Unary::Negate) => {
                let [real, imaginary] = parts.clone().map(|it| Self::computed(it).unary(operation));
                return real.paired(imaginary, scalar);
            }
            (_, Unary::Negate) if self.symbolic.is_ok() && !scalar.is_floating() => {
                return Self::literal(0).binary(Operator::Subtract, self);
            }
            (_, Unary::Negate) => self
                .symbolic
                .clone()
                .and_then(|it| SymbolicInt::constant(0).combine(Operator::Subtract, &it)),
            _ => self.symbolic.clone().and(Err(UnsupportedReason::NotAffine)),
        };
        let operand = self.converted(scalar).term.into();
        Self::known_or(symbolic, Term { scalar, node: Node::Unary(operation, operand) })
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
            // A power of two has an exact reciprocal, so every compiler multiplies by that instead.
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
        let symbolic = match (&self.symbolic, &other.symbolic) {
            (Ok(left), Ok(right)) if !common.is_floating() => {
                let folded = self.fixed().zip(other.fixed()).and_then(
                    |((left, left_sizes), (right, right_sizes))| {
                        let result = left.apply(operator, right)?;
                        Some(SymbolicInt::new(
                            Affine::constant(result.bits),
                            left_sizes | right_sizes,
                        ))
                    },
                );
                folded.map_or_else(|| affine_result(left, operator, right, scalar), Ok)
            }
            (Err(why), _) | (_, Err(why)) => Err(why.clone()),
            _ => Err(UnsupportedReason::NotAffine),
        };
        let operands = [self.converted(left).term, other.converted(right).term];
        Self::known_or(symbolic, Term { scalar, node: Node::Binary(operator, operands.into()) })
    }

    pub fn select(
        condition: Term,
        symbolic: Resolved<SymbolicInt>,
        then: Self,
        otherwise: Self,
    ) -> Self {
        let scalar = then.term.scalar.common(otherwise.term.scalar);
        let parts = [condition, then.converted(scalar).term, otherwise.converted(scalar).term];
        Self::known_or(symbolic, Term { scalar, node: Node::Select(parts.into()) })
    }

    fn known_or(symbolic: Resolved<SymbolicInt>, term: Term) -> Self {
        match symbolic {
            Ok(symbolic) if !term.scalar.is_floating() => Self::integer(symbolic, term.scalar),
            symbolic => Self { term, symbolic },
        }
    }
}

/// The result as an affine expression. Fails if the result wraps around in its type.
fn affine_result(
    left: &SymbolicInt,
    operator: Operator,
    right: &SymbolicInt,
    scalar: Scalar,
) -> Resolved<SymbolicInt> {
    if scalar != Scalar::Unsigned(4) {
        return left.combine(operator, right);
    }
    // Unsigned code subtracts by adding a number just below 2³².
    let added = |symbolic: &SymbolicInt| match symbolic.as_constant() {
        Some(value) if operator == Operator::Add => {
            SymbolicInt::new(Affine::constant((value as i32).into()), symbolic.sizes)
        }
        _ => symbolic.clone(),
    };
    let result = added(left).combine(operator, &added(right))?;
    let wraps = |bound: &Affine| {
        bound.constant <= -(WRAPPING_STEP as i64)
            || bound.factors.iter().any(|factor| factor.unsigned_abs() >= WRAPPING_STEP)
    };
    if result.bounds.iter().any(wraps) { Err(UnsupportedReason::NotAffine) } else { Ok(result) }
}
