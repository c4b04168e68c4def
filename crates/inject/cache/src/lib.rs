//! A trace-driven simulator of set-associative, write-back data caches with LRU replacement.
//!
//! ```
//! use eaves_cache::{AccessType, Hierarchy, Level, Storage, Traffic};
//!
//! let levels = [Level::new(32 << 10, 8), Level::new(256 << 10, 8)];
//! let storage = Storage::new(Hierarchy::new(64, &levels).unwrap(), 1);
//! let (core, mut traffic) = (storage.core(0), Traffic::default());
//! for address in (0..1 << 20).step_by(8) {
//!     core.access(address, 8, AccessType::Load, &mut traffic);
//! }
//! assert_eq!(traffic.loaded, [16384, 16384, 0]);
//! ```
//!
//! [`Core::access`] simulates one access in the plainest way. [`Core::simulate`] runs many through
//! a [`Pipeline`], which has these stages:
//!
//! - `pipeline` takes accesses in, and `strided` and `set_conflicts` take whole loops.
//! - L1 is simulated by `filter` and `queue`, by `timestamps` or by `way_major`, whichever is
//!   fastest for the access pattern.
//! - `misses` sends L1's misses to L2 and L3, singly (`search`) or as runs of consecutive lines
//!   (`runs`, `set_ranges`).
//! - An [`Observer`] receives the resulting traffic.
//!
//! The crate is `no_std`, because it also runs inside instrumented programs.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod access_type;
mod cache;
mod core_caches;
mod entry;
mod filter;
mod hierarchy;
mod hint;
mod line_mapper;
mod misses;
mod packed;
mod pipeline;
mod queue;
mod runs;
mod search;
mod set_conflicts;
mod set_ranges;
mod simd;
mod storage;
mod stream;
mod strided;
mod timestamps;
mod traffic;
mod way_major;

pub use access_type::AccessType;
pub use core_caches::Core;
pub use hierarchy::{Hierarchy, HierarchyError, Level, MAX_LEVELS};
pub use packed::PackedAccess;
pub use pipeline::{Pipeline, Workload};
pub use simd::Simd;
pub use storage::Storage;
pub use stream::Stream;
pub use timestamps::TimestampL1;
pub use traffic::{Observer, Traffic};

#[cfg(test)]
mod tests;
