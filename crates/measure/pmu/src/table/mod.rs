//! Event tables, which define the portable quantities in terms of one microarchitecture's events.
//! The built-in ones are the files in `cpus/`.

mod definition;
mod file;
mod library;

pub(crate) use definition::normalised;
pub use definition::{ExampleCpu, Table};
pub use file::Caveat;
pub use library::{TableError, Tables};
