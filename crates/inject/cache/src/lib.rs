//! Simulates data caches: set-associative, least recently used, write-back.
//!
//! ```
//! use eaves_cache::{Hierarchy, Intent, Level, Storage, Traffic};
//!
//! let levels = [Level::new(32 << 10, 8), Level::new(256 << 10, 8)];
//! let storage = Storage::new(Hierarchy::new(64, &levels).unwrap(), 1);
//! let (core, mut traffic) = (storage.core(0), Traffic::default());
//! for address in (0..1 << 20).step_by(8) {
//!     core.access(address, 8, Intent::Load, &mut traffic);
//! }
//! assert_eq!(traffic.loaded, [16384, 16384, 0]);
//! ```
//!
//! It needs no standard library, because it also runs inside instrumented programs.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod by_way;
mod cache;
mod core_caches;
mod crowded;
mod filter;
mod hierarchy;
mod lanes;
mod lines;
mod misses;
mod packed;
mod port;
mod queue;
mod runs;
mod search;
mod stamps;
mod storage;
mod stretches;
mod sweep;
mod traffic;

pub use core_caches::{Core, Intent};
pub use hierarchy::{Hierarchy, HierarchyError, Level, MAX_LEVELS};
pub use lanes::Lanes;
pub use packed::Packed;
pub use port::{Job, Port};
pub use stamps::Stamps;
pub use storage::Storage;
pub use sweep::Stream;
pub use traffic::{Observer, Traffic};

/// Tells the compiler that a branch is rare. `core::hint::cold_path` needs Rust 1.95.
#[cold]
#[inline]
fn cold_path() {}

#[cfg(test)]
mod tests;
