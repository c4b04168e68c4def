//! Hardware counters in a run: who holds them, and how their counts become figures.

mod broker;
mod descriptors;
#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod figures;
mod sockets;
mod threads;

use eaves_pmu::{Hardware, Probe, TableError};

pub(crate) use broker::{Broker, Served};
pub(crate) use descriptors::MoreDescriptors;
pub(crate) use sockets::{Moment, Sockets};

/// The machine that a plan is made for.
pub struct Host {
    pub hardware: Hardware,
    /// `None` asks the running kernel what it would count.
    pub kernel: Option<Box<dyn Probe>>,
}

/// This machine.
pub fn probe() -> Result<Host, TableError> {
    Ok(Host { hardware: Hardware::live()?, kernel: None })
}
