//! Changes the memory and the course of a stopped x86-64 thread.

pub mod assembler;
pub mod memory;
mod rest;
pub mod signals;
pub mod system_call;
pub mod transfer;
