//! The window engine: a small binary translator that runs outside the program.
//!
//! It moves a running thread into translated code with `ptrace`, and out again. The program gets only
//! anonymous memory: no library, no thread, no descriptor and no signal.

pub mod catch;
pub mod code_cache;
pub mod decode;
pub mod modules;
pub mod process;
mod stubs;
mod translate;
pub mod visit;
