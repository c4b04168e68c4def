//! Finds the affine loop nests in C and Fortran source.
//!
//! A [`Source`] is parsed once, with its problem sizes left symbolic. [`Source::nests`] then
//! interprets a function at concrete sizes, and returns each nest with the exact bytes that it
//! accesses. [`kernel`] writes a nest back out as source code for compiling and timing.

mod affine;
mod c;
mod call;
mod constant;
mod dependence;
mod dialect;
mod error;
mod excerpt;
mod fortran;
mod iterations;
pub mod kernel;
mod language;
mod lower;
mod nest;
mod operator;
mod options;
mod scalar;
mod schedule;
mod source;
mod syntax;
mod unsupported;
mod worksharing;

pub use affine::{Affine, MAX_DEPTH, gcd};
pub use call::{Argument, Call, NotCallable};
pub use error::{RedefinedMacro, SourceError};
pub use excerpt::Excerpt;
pub use language::Language;
pub use lower::FoundNest;
pub use nest::{Access, Array, Assignment, Loop, NamedSize, Nest, Node, Target, Term};
pub use operator::{Operator, Unary};
pub use options::{Options, Sizes};
pub use scalar::Scalar;
pub use schedule::{LoopSchedule, ThreadLimit};
pub use source::{Function, Source};
pub use unsupported::{UnsupportedLoop, UnsupportedReason};

#[cfg(test)]
mod tests;
