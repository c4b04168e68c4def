//! The result of `--audit`: where each thread ran, and on which NUMA nodes each process had its
//! pages.

use crate::IdSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the program's threads ran, and where its pages were.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    /// The CPUs of `-C`, in order.
    pub cpus: Vec<u32>,
    /// The elapsed time of the run.
    pub seconds: f64,
    pub threads: Vec<ThreadAudit>,
    /// The number of threads that started after the table of threads was full. Those that lived
    /// long are listed anyway.
    pub threads_not_recorded: usize,
    pub memory: Vec<ProcessMemory>,
}

/// How a thread was treated when the threads were pinned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Main,
    Worker,
    /// The thread was pinned by its OpenMP runtime.
    OpenMp,
    Helper,
    Skipped,
    /// The thread was started in a way that the preloaded library could not see.
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ThreadAudit {
    pub pid: u32,
    pub tid: u32,
    pub name: Option<String>,
    pub role: Role,
    /// The file name of the program or library that created the thread.
    pub started_by: Option<String>,
    pub parent_tid: Option<u32>,
    /// The CPU to which the preloaded library pinned the thread.
    pub assigned: Option<u32>,
    /// The thread's affinity mask when it was last seen.
    pub affinity: Option<IdSet>,
    /// The CPUs on which the thread was seen. They are sampled, so a thread with a wide mask may
    /// have run on others too.
    pub ran_on: IdSet,
    pub cpu_seconds: Option<f64>,
    /// The time for which the thread was runnable but had no CPU.
    pub wait_seconds: Option<f64>,
    /// `cpu_seconds` as a fraction of the whole run.
    pub busy: Option<f64>,
    /// Whether the times are final. If not, they are from the last sample, and so are lower bounds.
    pub complete: bool,
    /// Whether the program changed the thread's affinity mask.
    pub repinned: bool,
}

/// Where a process had its data, at the moment when it was seen to have the most.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProcessMemory {
    pub pid: u32,
    pub name: Option<String>,
    pub nodes: Vec<NodeShare>,
}

/// The part of a process's data that is on one NUMA node.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct NodeShare {
    pub node: u32,
    pub bytes: u64,
}
