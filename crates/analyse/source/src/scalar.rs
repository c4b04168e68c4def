//! The types of numbers, and C's rules for converting them.

use crate::Operator;

/// Each has its bytes. A complex number has those of one part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scalar {
    Integer(u8),
    Unsigned(u8),
    Real(u8),
    Complex(u8),
}

impl Scalar {
    pub const INT: Self = Self::Integer(4);
    pub const LONG: Self = Self::Integer(8);

    pub fn bytes(self) -> u8 {
        match self {
            Self::Integer(bytes) | Self::Unsigned(bytes) | Self::Real(bytes) => bytes,
            Self::Complex(part) => 2 * part,
        }
    }

    /// Whether it is real or complex.
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Real(_) | Self::Complex(_))
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex(_))
    }

    /// The type of a complex number's parts. Any other type is its own part.
    pub fn part(self) -> Self {
        if let Self::Complex(bytes) = self { Self::Real(bytes) } else { self }
    }

    /// The type in which C computes with it.
    pub(crate) fn promoted(self) -> Self {
        if self.bytes() < 4 { Self::INT } else { self }
    }

    /// The type of an operation on both, by the usual arithmetic conversions.
    pub(crate) fn common(self, other: Self) -> Self {
        let rank = |it: &Self| (it.is_floating(), it.bytes(), matches!(it, Self::Unsigned(_)));
        match std::cmp::max_by_key(self.part(), other.part(), rank) {
            Self::Real(bytes) if self.is_complex() || other.is_complex() => Self::Complex(bytes),
            higher => higher.promoted(),
        }
    }
}

/// A whole number with its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Constant {
    /// The upper half of `unsigned long` is negative here. A signed value may exceed its type, so
    /// that sizes can be tried at which the program would need a wider one.
    pub bits: i64,
    pub scalar: Scalar,
}

impl Constant {
    /// An `int` if that can hold it, and else a `long`.
    pub fn signed(bits: i64) -> Self {
        Self { bits, scalar: if i32::try_from(bits).is_ok() { Scalar::INT } else { Scalar::LONG } }
    }

    pub fn value(self) -> i128 {
        match self.scalar {
            Scalar::Unsigned(8) => self.bits.cast_unsigned().into(),
            _ => self.bits.into(),
        }
    }

    /// The low bits of a value, as a type reads them.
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

    /// `None` where a `long` overflows, and on division by zero.
    pub fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        let [left, right] = operator.operand_types(self.scalar, other.scalar);
        let (value, by) = (self.converted(left).value(), other.converted(right).value());
        let result = match operator {
            // The product of two `unsigned long` needs the sign bit of 128 too.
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
