//! The processor and the kernel. Nothing here decides anything.

pub mod cpu;
pub mod pages;
pub mod thread;
