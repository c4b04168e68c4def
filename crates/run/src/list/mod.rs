//! `eaves list`: the groups, quantities, events and event tables that eaves knows, and which of
//! them work on this machine.

mod cpus;
mod events;
mod groups;

pub use cpus::{EventTable, EventTables, cpus};
pub use events::{EventEntry, EventSource, Events, events};
pub use groups::{GroupEntry, Groups, MetricEntry, Quantities, QuantityEntry, groups, quantities};
