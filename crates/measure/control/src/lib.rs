//! The machine's clocks, power limits, temperatures, load, SMT, prefetchers and page cache.
//!
//! Nothing here needs privileges of its own. It reads the machine, works out which settings make a
//! requested change, and sends them to a [`Helper`], which runs the code of `eaves-helper` as root.

pub mod freq;
mod least_squares;
pub mod load;
pub mod memsweep;
pub mod prefetch;
mod ratings;
mod recorded;
pub mod smt;
pub mod sweep;
pub mod temperature;

pub use eaves_access::{Helper, HelperConnection, MissingFigures, NoHelper, Unavailable};
pub use eaves_helper::{Governor, Prefetcher, Request, Setting};
pub use ratings::Ratings;
pub use recorded::{OldValue, RecordedChange, recorded};
