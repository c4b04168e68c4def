//! A region in a document, with the values of its threads, its sockets and its total.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::by_figure::{Number, Origins, Values};

/// What a region covers: the whole run (`program`), the threads that marked it (`thread`), all
/// threads of the processes that marked it (`process`), or whatever ran on some CPUs (`cpus`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Program,
    Thread,
    Process,
    Cpus,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Thread => "thread",
            Self::Process => "process",
            Self::Cpus => "cpus",
        }
    }
}

/// The whole run, or a region that the program marked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Region<Threads = Vec<Thread>> {
    pub name: String,
    pub scope: Scope,
    pub threads: Threads,
    pub domains: Vec<Domain>,
    pub total: Counts,
    /// For each quantity and metric, the weakest origin among its values that are not null.
    pub origin: Origins,
    /// For each figure that is estimated, half of its total's 95% interval, as a fraction.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub error: BTreeMap<String, f64>,
    /// In a rank's result, a sample of the moments at which the rank was in the region, for
    /// `eaves merge`. The moments are 2^n ticks of the host's clock apart. The first number is n, and
    /// the others alternately count the moments outside the region and inside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub presence: Option<String>,
}

/// The total of a region.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// The number of completed calls.
    pub calls: Option<Number>,
    /// The time of the slowest thread.
    pub seconds: Option<f64>,
    /// Each quantity and metric, in the unit that `figures` gives. An unavailable one is null.
    pub values: Values,
}

/// One thread's part of a region. Without a `pid` and a `tid`, it is a whole CPU.
// It repeats the fields of `Counts`, because serde is much slower at reading a flattened struct.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// The thread's number in the report.
    pub thread: u32,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    /// The CPU on which the thread was last seen.
    pub cpu: Option<u32>,
    /// The number of completed calls.
    pub calls: Option<Number>,
    pub seconds: Option<f64>,
    /// Each quantity and metric, in the unit that `figures` gives. An unavailable one is null.
    pub values: Values,
}

/// Hardware that threads share, with the figures that belong to it, such as a socket's memory
/// traffic and energy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Domain {
    pub kind: DomainKind,
    pub id: u32,
    /// Its own quantities and metrics, in the unit that `figures` gives. An unavailable one is null.
    pub values: Values,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum DomainKind {
    Socket,
}
