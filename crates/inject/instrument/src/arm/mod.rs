//! The client for AArch64. It counts, and simulates nothing.
//!
//! Instructions are classified from their encodings, as in the index of Arm's A64 instruction set.
//! All but `client` is pure, and tested on any host.

mod accesses;
mod block;
#[cfg(target_arch = "aarch64")]
mod client;
mod effects;
mod emit;
mod flops;
#[cfg(test)]
mod tests;
mod word;
