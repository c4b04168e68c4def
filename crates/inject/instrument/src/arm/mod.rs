//! The client for AArch64. It counts, and does not simulate caches.
//!
//! Instructions are classified by their encodings, following the index of Arm's A64 instruction
//! set. Every module but `client` is pure, and is tested on any host.

mod accesses;
mod block;
mod classify;
#[cfg(target_arch = "aarch64")]
mod client;
mod effects;
mod emit;
mod flops;
#[cfg(test)]
mod tests;
mod word;
