//! Hardware counters, through `perf_event_open`.

mod broker;
mod events;
mod probe;

pub(crate) use broker::{Broker, Served};
pub use events::Event;
pub(crate) use events::Options;
pub use probe::{Support, probe, user_read_setting};
