//! Typed integer constants, and constant folding by C's rules.

use crate::{Operator, Scalar};

/// An integer constant with its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Constant {
    /// The value. The upper half of `unsigned long` is stored as negative numbers. A signed value
    /// may exceed its type, so that users can try sizes for which the program would need a wider
    /// one.
    pub bits: i64,
    pub scalar: Scalar,
}

impl Constant {
    /// An `int` if the value fits, and otherwise a `long`.
    pub fn signed(bits: i64) -> Self {
        Self { bits, scalar: if i32::try_from(bits).is_ok() { Scalar::INT } else { Scalar::LONG } }
    }

    pub fn value(self) -> i128 {
        match self.scalar {
            Scalar::Unsigned(8) => self.bits.cast_unsigned().into(),
            _ => self.bits.into(),
        }
    }

    /// Truncates a value to the width of `scalar`, and extends it by that type's signedness.
    pub fn wrapped(value: i128, scalar: Scalar) -> Self {
        let unused = 64 - 8 * u32::from(scalar.bytes());
        let bits = match scalar {
            Scalar::Unsigned(_) => ((value as u64) << unused >> unused).cast_signed(),
            _ => (value as i64) << unused >> unused,
        };
        Self { bits, scalar }
    }

    pub fn converted(self, scalar: Scalar) -> Self {
        if scalar == self.scalar { self } else { Self::wrapped(self.value(), scalar) }
    }

    /// Folds a binary operation. Returns `None` if a `long` overflows, and on division by zero.
    pub fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        let [left, right] = operator.operand_types(self.scalar, other.scalar);
        let (value, by) = (self.converted(left).value(), other.converted(right).value());
        let result = match operator {
            // The product of two `unsigned long` values can need all 128 bits, including the sign
            // bit.
            Operator::Multiply => value.wrapping_mul(by),
            _ => operator.apply(value, by)?,
        };
        match left {
            _ if operator.is_logical() => Some(Self::signed(result as i64)),
            Scalar::Unsigned(_) => Some(Self::wrapped(result, left)),
            scalar => Some(Self { bits: result.try_into().ok()?, scalar }),
        }
    }

    pub fn negated(self) -> Option<Self> {
        Self::signed(0).apply(Operator::Subtract, self)
    }
}
