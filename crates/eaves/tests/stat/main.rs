//! Tests of `eaves stat` and related commands, run as a user runs them.

#[cfg(target_arch = "x86_64")]
mod bindings;
mod endings;
mod events;
#[cfg(target_arch = "x86_64")]
mod exact;
mod groups;
mod harness;
mod kernel;
#[cfg(target_arch = "x86_64")]
mod markers;
mod output;
#[cfg(target_arch = "x86_64")]
mod real_programs;
mod refusals;
#[cfg(target_arch = "x86_64")]
mod replay;
mod sdk;
mod timeline;
#[cfg(target_arch = "x86_64")]
mod transparency;
#[cfg(target_arch = "x86_64")]
mod validate;
mod watching;
