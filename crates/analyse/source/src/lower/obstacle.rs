//! Why a loop cannot be modelled.

use crate::MAX_DEPTH;
use crate::syntax::Name;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the value of {0} is not known")]
    MissingSize(Name),
    #[error("an indirect access: a subscript or bound comes from the array {0}")]
    Indirect(Name),
    #[error("a call to {0}")]
    Call(Name),
    #[error(
        "a subscript, bound or pointer depends on {0}, which the loop changes in a way that is not linear"
    )]
    Changes(Name),
    #[error("a subscript or bound that is not linear in the loop variables")]
    NotLinear,
    #[error("a loop that does not count one variable up or down to a bound")]
    Uncounted,
    #[error("{0}, whose type is {1}")]
    Type(Name, Name),
    #[error("a return statement")]
    Return,
    #[error("{0}")]
    Other(Name),
    #[error("sizes beyond the limit of 2⁵⁶ bytes or iterations")]
    TooLarge,
    #[error("more than {MAX_DEPTH} nested loops")]
    TooDeep,
    #[error("a loop that never runs at these sizes")]
    Empty,
    #[error("a loop that touches no array")]
    NoArrays,
}
