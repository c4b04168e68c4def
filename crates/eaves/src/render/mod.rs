//! The pieces that reports are made of.

pub mod chart;
mod csv;
mod look;
pub mod machine_words;
mod number;
mod page;
mod progress;
mod table;

pub use self::csv::{Cell, csv_text};
pub use look::{Look, Tone, printable, xml_text};
pub use number::NumberStyle;
pub use page::web_page;
pub use progress::progress_bar;
pub use table::{Align, Table};
