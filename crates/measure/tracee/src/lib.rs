//! Stops a thread of another process with `ptrace`, and runs code in it.
//!
//! Every change is ordered so that the thread runs on correctly if eaves is killed at any moment.

pub mod maps;
mod protection;
mod stop;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use protection::{Protection, protection_of};
pub use stop::{Activity, Event, Reason, Stopped, interrupt, is_traced, next_event, wait_for};
#[cfg(target_arch = "x86_64")]
pub use x86::{assembler, memory, signals, system_call, transfer};
