//! What a machine file holds, in base units. Whatever is not known is left out, never zero.

use eaves_result::{Level, Precision};
use serde::{Deserialize, Serialize};

use crate::{Power, Target, Transfer, fields};

pub(crate) use eaves_result::SCHEMA;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MachineFile {
    #[serde(default, skip_serializing)]
    pub schema: Option<u32>,
    pub name: String,
    /// Where the figures come from.
    #[serde(default)]
    pub origin: String,
    #[serde(default)]
    pub notes: Vec<String>,
    /// Of one busy core.
    #[serde(rename(deserialize = "clock"), deserialize_with = "fields::hertz")]
    pub clock_hertz: f64,
    pub topology: Topology,
    /// The data caches, from the first level on.
    #[serde(default)]
    pub caches: Vec<Cache>,
    #[serde(default)]
    pub peaks: Vec<Peak>,
    #[serde(default)]
    pub instructions: Vec<Instruction>,
    #[serde(default)]
    pub bandwidths: Vec<Bandwidth>,
    #[serde(default)]
    pub latencies: Vec<Latency>,
    #[serde(default)]
    pub transfers: Vec<Transfer>,
    pub target: Option<Target>,
    pub power: Option<Power>,
}

/// Of the CPUs that could be used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    #[serde(deserialize_with = "fields::count")]
    pub sockets: u32,
    #[serde(deserialize_with = "fields::count")]
    pub numa_nodes: u32,
    /// In the whole machine.
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    #[serde(deserialize_with = "fields::count")]
    pub threads_per_core: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    #[serde(deserialize_with = "fields::count")]
    pub level: u32,
    /// Of one instance, as the machine claims.
    #[serde(rename(deserialize = "size"), deserialize_with = "fields::bytes")]
    pub bytes: u64,
    /// The working set that it was seen to hold.
    #[serde(
        default,
        rename(deserialize = "measured_size"),
        deserialize_with = "fields::some_bytes"
    )]
    pub measured_bytes: Option<u64>,
    #[serde(rename(deserialize = "line"), deserialize_with = "fields::bytes")]
    pub line_bytes: u64,
    #[serde(default, deserialize_with = "fields::some_count")]
    pub ways: Option<u32>,
    /// How many cores share one instance.
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    /// Whether a store that misses first loads the line.
    pub write_allocate: Option<bool>,
    /// Whether it is filled by what the level above evicts, and not by loads.
    pub victim: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peak {
    #[serde(deserialize_with = "fields::word")]
    pub isa: String,
    pub precision: Precision,
    /// `fma`, `mul+add`, or `fma+add` for cores that issue adds beside their FMAs.
    #[serde(deserialize_with = "fields::word")]
    pub mix: String,
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    #[serde(rename(deserialize = "rate"), deserialize_with = "fields::flops_per_second")]
    pub flops_per_second: f64,
    /// Under this load.
    #[serde(default, rename(deserialize = "clock"), deserialize_with = "fields::some_hertz")]
    pub clock_hertz: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    /// `add`, `mul`, `fma`, `div`, `sqrt`, `load` or `store`.
    #[serde(deserialize_with = "fields::word")]
    pub operation: String,
    #[serde(deserialize_with = "fields::word")]
    pub isa: String,
    pub precision: Precision,
    /// Elements per instruction.
    #[serde(deserialize_with = "fields::count")]
    pub lanes: u32,
    /// Independent instructions per cycle and core.
    #[serde(deserialize_with = "fields::positive")]
    pub per_cycle: f64,
    #[serde(default, rename(deserialize = "latency"), deserialize_with = "fields::some_positive")]
    pub latency_cycles: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bandwidth {
    pub level: Level,
    /// A built-in kernel. `-nt` after its name stands for non-temporal stores.
    #[serde(deserialize_with = "fields::word")]
    pub kernel: String,
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    /// The working set of all cores together.
    #[serde(default, rename(deserialize = "size"), deserialize_with = "fields::some_bytes")]
    pub bytes: Option<u64>,
    /// What the kernel loads and stores.
    #[serde(rename(deserialize = "rate"), deserialize_with = "fields::bytes_per_second")]
    pub bytes_per_second: f64,
    /// The same with write-allocates. Left out where there are none.
    #[serde(
        default,
        rename(deserialize = "traffic"),
        deserialize_with = "fields::some_bytes_per_second"
    )]
    pub traffic_bytes_per_second: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Latency {
    pub level: Level,
    /// How many cores chase pointers at once.
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    #[serde(default, rename(deserialize = "size"), deserialize_with = "fields::some_bytes")]
    pub bytes: Option<u64>,
    #[serde(rename(deserialize = "time"), deserialize_with = "fields::seconds")]
    pub seconds: f64,
}
