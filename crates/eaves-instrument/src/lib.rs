//! The instrumentation client. The engine shows it each block of the program before that first
//! runs; it works out what the block does, and adds code that counts it.
//!
//! Only `eaves-exact/c/client.c` knows the engine's interface.

#![cfg(target_arch = "x86_64")]
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod accesses;
mod block;
mod client;
mod effects;
mod emit;
mod flops;
#[cfg(all(feature = "freestanding", not(test)))]
mod freestanding;
mod modules;
mod own_code;
mod trace;
mod waiting;
