//! The pieces that reports are made of.

mod csv;
mod look;
pub mod machine_words;
mod number;
mod table;

pub use self::csv::{Cell, csv_text};
pub use look::{Look, Tone, printable};
pub use number::NumberStyle;
pub use table::{Align, Table};
