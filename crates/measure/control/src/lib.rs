//! Energy, temperatures, clocks, SMT, prefetchers and the page cache.
//!
//! Nothing here needs rights of its own. It reads the machine, works out which settings fulfil a
//! wish, and hands them over a [`Link`] to the code in `eaves-helper`.

pub mod energy;
pub mod freq;
mod gaps;
mod link;
pub mod load;
pub mod memsweep;
pub mod prefetch;
mod ratings;
mod recorded;
pub mod smt;
pub mod statistics;
mod sysfs;
pub mod temperature;

pub use eaves_helper::{Governor, Prefetcher, Request, Setting};
pub use gaps::{Gap, Gaps};
pub use link::{Link, Privileged, Unlinked};
pub use ratings::Ratings;
pub use recorded::{OldValue, Recorded, recorded};
