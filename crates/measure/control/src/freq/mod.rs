//! Core and uncore clocks: what they are, and the settings that a wish comes to.

mod state;
mod turbo;
mod wish;

pub use state::{Clocks, Policy, Uncore, current_hertz};
pub use turbo::{TurboTable, base_from_register, turbo_tables};
pub use wish::{Speed, Wish, parse_governor};
