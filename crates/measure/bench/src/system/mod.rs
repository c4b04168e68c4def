//! Thin wrappers around processor instructions and system calls. They contain no policy.

pub mod cpu;
pub mod pages;
pub mod thread;
