//! The reasons why a loop cannot be modelled.

use crate::MAX_DEPTH;
use crate::syntax::Name;

/// Why a loop cannot be modelled. Each message follows "the loop is not modelled:".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedReason {
    #[error("the value of {0} is not known")]
    MissingSize(Name),
    #[error("an indirect access: a subscript or bound comes from the array {0}")]
    IndirectAccess(Name),
    #[error("a call to {0}")]
    Call(Name),
    #[error(
        "a subscript, bound or pointer depends on {0}, which the loop modifies but which is not a linear induction variable"
    )]
    NonAffineUpdate(Name),
    #[error("a subscript or bound that is not affine (linear) in the loop variables")]
    NotAffine,
    #[error("an unknown trip count: the loop does not step one variable up or down to a bound")]
    UnknownTripCount,
    /// A variable, and a description of its unsupported type.
    #[error("{0}, whose type is {1}")]
    Type(Name, Name),
    #[error("a return statement")]
    Return,
    /// Any other construct, described by a noun phrase.
    #[error("{0}")]
    Other(Name),
    #[error("sizes beyond the limit of 2⁵⁶ bytes or iterations")]
    TooLarge,
    #[error("more than {MAX_DEPTH} nested loops")]
    TooDeep,
    #[error("a trip count of zero at these sizes")]
    ZeroTrips,
    #[error("a loop that accesses no array")]
    NoArrays,
}

/// The construct that keeps a loop from being modelled, with its source line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnsupportedLoop {
    pub line: u32,
    pub reason: UnsupportedReason,
}
