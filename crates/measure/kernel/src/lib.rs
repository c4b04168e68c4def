//! Compiles the language of benchmark kernels to machine code. Nothing here runs that code.
//!
//! `language` parses a [`Kernel`], `lower` turns it into a `Program` of operations on vector
//! registers, and `x86` or `arm` encodes that program as [`Code`].

mod arm;
mod code;
mod encode;
mod frame;
mod kernel;
mod language;
mod library;
mod lower;
mod probe;
mod program;
mod reference;
mod target;
mod work;
mod x86;

pub use code::Code;
pub use frame::Frame;
pub use kernel::{Array, Kernel, Layout};
pub use language::Settings;
pub use library::{Library, LoadError};
pub use lower::{BuildError, BuildOptions, Variant};
pub use probe::{Chains, Operation};
pub use reference::{Bounded, Reference};
pub use target::Target;
pub use work::Work;
