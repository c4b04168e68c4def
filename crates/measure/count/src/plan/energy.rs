//! The energy meter's part of a plan: the channel of each energy quantity.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use eaves_energy::{Channel, Monitor};
use eaves_topo::{IdSet, Machine, Root};

#[derive(Default)]
pub(crate) struct EnergyPlan {
    /// For each column, the channel that measures it, if one does.
    channels: Vec<Option<Channel>>,
    /// The machine's files. This is `None` if no column has a channel. Threads share a plan, and a
    /// `Root` alone is not `Sync`.
    root: Option<Mutex<Root>>,
}

impl EnergyPlan {
    pub fn new(channels: Vec<Option<Channel>>, root: &Root) -> Self {
        Self {
            root: channels.iter().any(Option::is_some).then(|| Mutex::new(root.clone())),
            channels,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    pub fn channel(&self, column: usize) -> Option<&Channel> {
        self.channels.get(column)?.as_ref()
    }

    /// Starts measuring on the sockets of `cpus`, or else on all. Without channels, nothing starts.
    pub fn start(&self, machine: Option<&Machine>, cpus: Option<&IdSet>) -> Monitor {
        let Some(root) = &self.root else { return Monitor::default() };
        let root = root.lock().unwrap_or_else(PoisonError::into_inner);
        Monitor::start(&root, self.channels.iter().flatten().cloned().collect(), machine, cpus)
    }
}

impl fmt::Debug for EnergyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.channels.fmt(f)
    }
}
