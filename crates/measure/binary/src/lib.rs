//! Finds the function, the source line and the loop that an address in an ELF file belongs to.

mod debug_file;
mod disassembly;
mod dwarf;
mod elf;
mod functions;
pub mod generated;
mod image;
pub mod loops;
mod names;
mod source;
mod statements;
mod units;
mod variables;

pub use disassembly::Call;
pub use elf::{Elf, Section};
pub use functions::Function;
pub use image::Image;
pub use source::SourceSpan;
pub use statements::{LoopStatement, find as loop_statements};
pub use units::CompileUnit;
