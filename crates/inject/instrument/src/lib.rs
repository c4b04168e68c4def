//! The instrumentation client. The engine shows it each block of the program before that first
//! runs; it works out what the block does, and adds code that counts it.
//!
//! Only `crates/measure/exact/c/client.c` knows the engine's interface.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

#[cfg(target_arch = "x86_64")]
mod accesses;
mod amounts;
#[cfg(any(target_arch = "aarch64", test))]
mod arm;
#[cfg(target_arch = "x86_64")]
mod block;
#[cfg(target_arch = "x86_64")]
mod client;
#[cfg(target_arch = "x86_64")]
mod effects;
#[cfg(target_arch = "x86_64")]
mod emit;
#[cfg(target_arch = "x86_64")]
mod flops;
#[cfg(all(feature = "freestanding", not(test)))]
mod freestanding;
#[cfg(target_arch = "x86_64")]
mod modules;
mod original;
mod own_code;
mod records;
#[cfg(target_arch = "x86_64")]
mod trace;
#[cfg(target_arch = "x86_64")]
mod waiting;
