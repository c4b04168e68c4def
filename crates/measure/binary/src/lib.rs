//! What stands at an address of an ELF file: its function, its source line, and its loop.

mod debug_file;
mod functions;
mod image;
pub mod loops;
mod names;
mod source;

pub use functions::Function;
pub use image::Image;
pub use source::{Frame, Passage};
