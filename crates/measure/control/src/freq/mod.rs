//! Core and uncore clocks: their current state, and the settings that change them.

mod change;
mod state;
mod turbo;

pub use change::{ClockChange, Limits, Planned, Speed, Target, parse_governor};
pub use state::{Clocks, Die, Policy, Uncore, current_hertz};
pub use turbo::{TurboStep, TurboTable, base_from_register, turbo_tables};
