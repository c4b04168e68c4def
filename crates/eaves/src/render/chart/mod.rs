//! Charts, each of which can be drawn both in a terminal and as SVG.

mod axis;
mod data;
mod picture;
mod terminal;

pub use axis::Axis;
pub use data::{Chart, Kind, Lines, Matrix, Series};
pub use picture::{Canvas, PALETTE, svg};
