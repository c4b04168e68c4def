//! Reads compilers' assembly listings for x86-64 and AArch64, and finds a nest's loop in them.
//!
//! A *trip* is one pass through the body of a compiled loop. With vectorisation and unrolling, one
//! trip does several *iterations* of the source.

mod arm;
mod compiled_loop;
mod dependency;
mod instruction;
mod linear;
mod listing;
mod registers;
mod search;
mod snippet;
mod trips;
mod x86;

pub use compiled_loop::CompiledLoop;
pub use dependency::Latencies;
pub use instruction::{Arithmetic, Instruction};
pub use search::{LoopError, main_loop};
