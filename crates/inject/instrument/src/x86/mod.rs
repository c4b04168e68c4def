//! The client for x86-64.
//!
//! `client` receives the engine's events. For each basic block, `analysis` classifies the
//! instructions, `block` and `emit` generate the counting code, and `trace` adds the code that
//! records addresses for the cache simulation.

mod accesses;
mod analysis;
mod block;
mod client;
mod effects;
mod emit;
mod flops;
mod mnemonic;
mod modules;
pub mod trace;
mod waiting;
