//! The unary and binary operators, with their operand types and integer semantics.

use crate::Scalar;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    Unequal,
    And,
    Or,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    /// Builds a complex number from its real and imaginary parts.
    Pair,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Absolute,
    SquareRoot,
    /// Converts to the type of the term. Converting a complex number to a real one takes its real
    /// part.
    Convert,
    Imaginary,
    Conjugate,
}

impl Operator {
    /// Whether the result is a truth value.
    pub fn is_logical(self) -> bool {
        use Operator::*;
        matches!(self, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | Unequal | And | Or)
    }

    /// The operators that have a symbol in C.
    pub(crate) const C_SPELLINGS: [(&str, Self); 18] = [
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("%", Self::Remainder),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("&&", Self::And),
        ("||", Self::Or),
        ("&", Self::BitAnd),
        ("|", Self::BitOr),
        ("^", Self::BitXor),
        ("<<", Self::ShiftLeft),
        (">>", Self::ShiftRight),
    ];

    pub(crate) fn from_c(sign: &str) -> Option<Self> {
        Self::C_SPELLINGS.iter().find(|(known, _)| *known == sign).map(|&(_, operator)| operator)
    }

    /// The types to which the operands are converted. A real operand of a complex operation stays
    /// real.
    pub(crate) fn operand_types(self, left: Scalar, right: Scalar) -> [Scalar; 2] {
        let common = left.common(right);
        [left, right].map(|own| match self {
            Self::And | Self::Or => own,
            Self::ShiftLeft | Self::ShiftRight => own.promoted(),
            _ if own.is_complex() => common,
            _ => common.part(),
        })
    }

    /// Applies the operator to integers. Returns `None` on overflow and on division by zero.
    pub(crate) fn apply(self, left: i128, right: i128) -> Option<i128> {
        Some(match self {
            Self::Add => left.checked_add(right)?,
            Self::Subtract => left.checked_sub(right)?,
            Self::Multiply => left.checked_mul(right)?,
            Self::Divide => left.checked_div(right)?,
            Self::Remainder => left.checked_rem(right)?,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::Equal => (left == right).into(),
            Self::Unequal => (left != right).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::Or => (left != 0 || right != 0).into(),
            Self::BitAnd => left & right,
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::ShiftLeft => left.checked_mul(2i128.checked_pow(right.try_into().ok()?)?)?,
            Self::ShiftRight => left.checked_shr(right.try_into().ok()?)?,
            Self::Pair => return None,
        })
    }
}
