//! Predicts a loop nest's speed and energy: layer conditions, ECM and Roofline.
//!
//! Lines and cycles are per *unit* of work: the iterations that fill one cache line.

pub mod code;
pub mod ecm;
pub mod energy;
pub mod harness;
pub mod incore;
mod processor;
pub mod roofline;
pub mod scaling;
pub mod team;
mod toolchain;
pub mod traffic;
mod work;

pub use processor::{Cache, Processor};
pub use toolchain::Toolchain;
pub use work::Work;

#[cfg(test)]
mod tests;
