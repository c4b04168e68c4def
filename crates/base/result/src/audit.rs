//! The result of `--audit`: every thread, and where each process's pages lay.

use crate::IdSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    /// The list, in order.
    pub cpus: Vec<u32>,
    pub seconds: f64,
    pub threads: Vec<ThreadAudit>,
    /// Threads that started after the journal was full. Those that lived long are listed anyway.
    pub threads_not_recorded: usize,
    pub memory: Vec<ProcessMemory>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Main,
    Worker,
    /// Placed by its OpenMP runtime.
    OpenMp,
    Helper,
    Skipped,
    /// Started where the preload could not see it.
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ThreadAudit {
    pub pid: u32,
    pub tid: u32,
    pub name: Option<String>,
    pub role: Role,
    /// The file name of the program or library that asked for the thread.
    pub started_by: Option<String>,
    pub parent_tid: Option<u32>,
    /// The CPU that the preload bound it to.
    pub assigned: Option<u32>,
    /// Its mask when it was last seen.
    pub affinity: Option<IdSet>,
    /// Sampled, so a thread with a wide mask may have been on others too.
    pub ran_on: IdSet,
    pub cpu_seconds: Option<f64>,
    /// Ready to run, without a CPU.
    pub wait_seconds: Option<f64>,
    /// `cpu_seconds` as a part of the whole run.
    pub busy: Option<f64>,
    /// If not, the times are those of the last look, and so lower bounds.
    pub complete: bool,
    pub repinned: bool,
}

/// A process's data at the moment when it was seen to be largest.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProcessMemory {
    pub pid: u32,
    pub name: Option<String>,
    pub nodes: Vec<NodeShare>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct NodeShare {
    pub node: u32,
    pub bytes: u64,
}
