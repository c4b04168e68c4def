//! Tests the cache simulation, `eaves report` and `eaves diff` as a user runs them.

#![cfg(target_arch = "x86_64")]

mod arrays;
mod browser;
mod diff;
#[allow(dead_code)]
#[path = "../stat/harness.rs"]
mod harness;
mod loops;
mod real_programs;
mod reporting;
mod runs;
mod sampling;
mod stacks;
mod traffic;
mod windows;
