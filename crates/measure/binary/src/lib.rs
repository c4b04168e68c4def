//! Finds the function, the source line and the loop that an address in an ELF file belongs to.

mod debug_file;
mod functions;
mod image;
pub mod loops;
mod names;
mod source;

pub use functions::Function;
pub use image::Image;
pub use source::SourceSpan;
