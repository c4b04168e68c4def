//! The result of a layout: the ranks of each host, and their CPUs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host that gets ranks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostLayout {
    /// The name by which the launcher knows the host.
    pub name: String,
    /// The name that the host gives itself.
    pub own_name: String,
    pub ranks: Vec<RankPlacement>,
}

/// Where one rank runs on its host.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RankPlacement {
    /// The CPU of each thread, in order.
    pub cpus: Vec<u32>,
    /// The CPUs for helper threads. It is empty if no CPU is spare.
    pub helpers: Vec<u32>,
    /// The sockets on which the rank has CPUs.
    pub sockets: Vec<u32>,
    /// The sockets whose uncore counters this rank reads.
    pub reads_sockets: Vec<u32>,
}
