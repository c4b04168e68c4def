//! Measures this host's machine file, caches it, and keeps it up to date for the other commands.

mod cache;
mod current;
mod measure;

pub use cache::Cached;
pub use current::{Callbacks, Probing, after_rises, cached, for_this_host, of_rank};
pub use eaves_bench::characterise::Extent;
pub use measure::{measure, store};
