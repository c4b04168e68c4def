//! What all commands render with: numbers, tables, CSV, charts and web pages.

mod audit;
pub mod chart;
mod csv;
pub mod machine;
mod number;
mod page;
mod progress;
mod style;
mod sums;
pub mod svg;
mod table;

pub use self::csv::{Cell, csv_text, header, optional};
pub use audit::{audit_rows, audit_text};
pub use eaves_text::printable;
pub use number::{NA, NumberStyle, meaning_of_estimates, plus_minus};
pub use page::web_page;
pub use progress::progress_bar;
pub use style::{TextStyle, Tone, lossy};
pub use sums::{is_out_of_step, meaning_of_sums};
pub use table::{Align, Table};
