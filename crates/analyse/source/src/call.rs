//! The arguments with which the user's own function runs one nest, or why it cannot.

use crate::Scalar;

/// A call of the user's function that runs one nest.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub arguments: Vec<Argument>,
    /// Whether numbers are passed by reference, as in Fortran.
    pub by_reference: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    /// A scalar, with its value if the nest depends on it.
    Number(Scalar, Option<i64>),
    /// A pointer `offset` bytes into one of the nest's arrays.
    Array { index: usize, offset: i64 },
    /// A pointer to anything else, such as a result.
    Pointer,
}

/// Why a function cannot be called to time one nest. Each message follows the function's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotCallable {
    #[error("does more than run this nest once")]
    OtherWork,
    #[error("runs this nest only under a condition")]
    Conditional,
    #[error("takes arguments that only Fortran can pass")]
    FortranOnlyArguments,
    #[error("does not take {size} as a plain argument")]
    SizeNotPassed { size: String },
    #[error("takes {parameter}, which is neither a number nor an array")]
    UnsupportedParameter { parameter: String },
    #[error("does not take all of the nest's arrays as plain arguments")]
    ArraysNotPassed,
}
