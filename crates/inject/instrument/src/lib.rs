//! The instrumentation client, which runs inside the measured program. The engine (DynamoRIO) shows
//! it each basic block before the block first runs. The client classifies the instructions, and
//! inserts code that counts them. On x86-64 it can also trace memory accesses for the cache
//! simulation.
//!
//! eaves itself uses the same tracing for windows, through `remote`.
//!
//! Only the C code in `crates/measure/exact/c/` knows the engine's interface.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod amounts;
mod app_instruction;
#[cfg(any(target_arch = "aarch64", test))]
mod arm;
#[cfg(all(feature = "freestanding", not(test)))]
mod freestanding;
mod overhead;
mod own_code;
mod plan;
mod records;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(all(target_arch = "x86_64", not(feature = "freestanding")))]
pub use x86::trace::remote;
