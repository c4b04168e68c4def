//! Finds the affine loop nests in C and Fortran source.
//!
//! A [`Source`] is read once, with its sizes as names. [`Source::nests`] then runs through a
//! function with numbers for them, and gives each nest with the exact bytes that it touches.

mod affine;
mod c;
mod dependence;
mod dialect;
mod excerpt;
mod fortran;
mod iterations;
pub mod lift;
mod lower;
mod nest;
mod scalar;
mod sharing;
mod source;
mod syntax;

pub use affine::{Affine, MAX_DEPTH, gcd};
pub use excerpt::Excerpt;
pub use lower::{Argument, Call, Found, Obstacle, Refusal};
pub use nest::{Access, Array, Assignment, Loop, Nest, Node, Operator, Target, Term, Unary};
pub use scalar::Scalar;
pub use sharing::Sharing;
pub use source::{Function, Language, Options, Sizes, Source, SourceError};

#[cfg(test)]
mod tests;
