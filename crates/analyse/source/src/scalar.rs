//! The scalar types, and C's rules for converting between them.

/// A scalar type with its size in bytes. For a complex type, this is the size of one part.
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

    /// Whether the type is real or complex.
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

    /// The type after C's integer promotions.
    pub(crate) fn promoted(self) -> Self {
        if self.bytes() < 4 { Self::INT } else { self }
    }

    /// The result type of a binary operation, by C's usual arithmetic conversions.
    pub(crate) fn common(self, other: Self) -> Self {
        let rank = |it: &Self| (it.is_floating(), it.bytes(), matches!(it, Self::Unsigned(_)));
        match std::cmp::max_by_key(self.part(), other.part(), rank) {
            Self::Real(bytes) if self.is_complex() || other.is_complex() => Self::Complex(bytes),
            higher => higher.promoted(),
        }
    }
}
