//! Reads hardware counters during a run, and turns their counts into figures.

mod broker;
mod descriptors;
#[cfg(test)]
mod energy_tests;
#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod figures;
mod sockets;
mod threads;

pub use crate::host::{Host, probe};
pub(crate) use broker::{Broker, BrokerCounts};
pub(crate) use descriptors::RaisedFileLimit;
pub(crate) use sockets::{SocketCounters, SocketReading};
