//! The contents of a machine file, in base units. A figure that is unknown is left out, never zero.

use eaves_result::{Architecture, Level, OpenEnum, Precision};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields;
use crate::names::{IsaName, Kernel, Mix, Operation};
use crate::pipeline::Pipeline;
use crate::power::Power;
use crate::transfer::{Transfer, TransferWithNumbers, serialize_with_numbers};

/// A description of a machine: its caches, its peak rates, and its bandwidths and latencies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MachineFile {
    #[serde(default, skip_serializing)]
    pub schema: Option<u32>,
    pub name: String,
    /// The source of the figures.
    #[serde(default)]
    #[schemars(!default)]
    pub origin: String,
    #[serde(default)]
    #[schemars(!default)]
    pub notes: Vec<String>,
    /// The clock of one busy core.
    #[serde(rename(deserialize = "clock"), deserialize_with = "fields::hertz")]
    pub clock_hertz: f64,
    pub topology: Topology,
    /// The data caches, from L1 outwards.
    #[serde(default)]
    #[schemars(!default)]
    pub caches: Vec<Cache>,
    #[serde(default)]
    #[schemars(!default)]
    pub peaks: Vec<Peak>,
    #[serde(default)]
    #[schemars(!default)]
    pub instructions: Vec<Instruction>,
    #[serde(default)]
    #[schemars(!default)]
    pub bandwidths: Vec<Bandwidth>,
    #[serde(default)]
    #[schemars(!default)]
    pub latencies: Vec<Latency>,
    /// The cost of moving a cache line between levels, for the ECM model.
    #[serde(default, serialize_with = "serialize_with_numbers")]
    #[schemars(!default)]
    #[schemars(with = "Vec<TransferWithNumbers<'static>>")]
    pub transfers: Vec<Transfer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<Pipeline>,
    pub target: Option<Target>,
    pub power: Option<Power>,
}

/// The topology of the CPUs that eaves was allowed to use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    #[serde(deserialize_with = "fields::count")]
    pub sockets: u32,
    #[serde(deserialize_with = "fields::count")]
    pub numa_nodes: u32,
    /// The number of cores in all sockets together.
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    #[serde(deserialize_with = "fields::count")]
    pub threads_per_core: u32,
}

/// One level of the data caches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    #[serde(deserialize_with = "fields::count")]
    pub level: u32,
    /// The size of one instance, as the machine reports it.
    #[serde(rename(deserialize = "size"), deserialize_with = "fields::bytes")]
    pub bytes: u64,
    /// The largest working set that the cache was measured to hold.
    #[serde(
        default,
        rename(deserialize = "measured_size"),
        deserialize_with = "fields::some_bytes"
    )]
    #[schemars(!default)]
    pub measured_bytes: Option<u64>,
    #[serde(rename(deserialize = "line"), deserialize_with = "fields::bytes")]
    pub line_bytes: u64,
    #[serde(default, deserialize_with = "fields::some_count")]
    #[schemars(!default)]
    pub ways: Option<u32>,
    /// The number of cores that share one instance.
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    /// Whether a store that misses first loads the line.
    pub write_allocate: Option<bool>,
    /// Whether the cache is filled by evictions from the level above, instead of by loads.
    pub victim: Option<bool>,
}

/// The peak arithmetic rate of some cores, for one ISA, precision and instruction mix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Peak {
    /// The instruction set, such as `avx2`. It is `any` for a Kerncraft machine file.
    #[schemars(with = "String")]
    pub isa: IsaName,
    pub precision: Precision,
    /// The instruction mix: `fma`, `mul+add`, or `fma+add` for cores that issue additions beside
    /// their FMAs.
    #[serde(deserialize_with = "fields::name")]
    #[schemars(with = "String")]
    pub mix: OpenEnum<Mix>,
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    #[serde(rename(deserialize = "rate"), deserialize_with = "fields::flops_per_second")]
    pub flops_per_second: f64,
    /// The clock under this load.
    #[serde(default, rename(deserialize = "clock"), deserialize_with = "fields::some_hertz")]
    #[schemars(!default)]
    pub clock_hertz: Option<f64>,
}

/// The throughput and latency of one kind of instruction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    /// The operation: `add`, `mul`, `fma`, `div`, `sqrt`, `load`, `store`, `integer-load` or `integer-store`.
    #[serde(deserialize_with = "fields::name")]
    #[schemars(with = "String")]
    pub operation: OpenEnum<Operation>,
    /// The instruction set, such as `avx2`. It is `any` for a Kerncraft machine file.
    #[schemars(with = "String")]
    pub isa: IsaName,
    pub precision: Precision,
    /// The number of elements that one instruction processes.
    #[serde(deserialize_with = "fields::count")]
    pub lanes: u32,
    /// The throughput of one core, in independent instructions per cycle.
    #[serde(deserialize_with = "fields::positive")]
    pub per_cycle: f64,
    #[serde(default, rename(deserialize = "latency"), deserialize_with = "fields::some_positive")]
    #[schemars(!default)]
    pub latency_cycles: Option<f64>,
}

/// The bandwidth of a streaming kernel whose data are in one level.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bandwidth {
    pub level: Level,
    /// The name of a built-in kernel. The suffix `-nt` stands for non-temporal stores.
    #[serde(deserialize_with = "fields::name")]
    #[schemars(with = "String")]
    pub kernel: OpenEnum<Kernel>,
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    /// The working set of all cores together.
    #[serde(default, rename(deserialize = "size"), deserialize_with = "fields::some_bytes")]
    #[schemars(!default)]
    pub bytes: Option<u64>,
    /// The rate of the kernel's own loads and stores, on all cores together.
    #[serde(rename(deserialize = "rate"), deserialize_with = "fields::bytes_per_second")]
    pub bytes_per_second: f64,
    /// The same rate including write-allocates. It is null where there are none.
    #[serde(
        default,
        rename(deserialize = "traffic"),
        deserialize_with = "fields::some_bytes_per_second"
    )]
    #[schemars(!default)]
    pub traffic_bytes_per_second: Option<f64>,
}

/// The latency of a dependent load whose data are in one level.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Latency {
    pub level: Level,
    /// The number of cores that chase pointers at once.
    #[serde(deserialize_with = "fields::count")]
    pub cores: u32,
    #[serde(default, rename(deserialize = "size"), deserialize_with = "fields::some_bytes")]
    #[schemars(!default)]
    pub bytes: Option<u64>,
    #[serde(rename(deserialize = "time"), deserialize_with = "fields::seconds")]
    pub seconds: f64,
}

/// The processor for which compilers and llvm-mca should generate and analyse code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub architecture: Architecture,
    /// The name that compilers and llvm-mca use, such as `haswell`.
    #[serde(deserialize_with = "fields::word")]
    pub cpu: String,
}

impl MachineFile {
    /// The levels of the memory hierarchy, from L1 to memory.
    pub fn levels(&self) -> impl Iterator<Item = Level> {
        self.caches.iter().map(|cache| Level::Cache(cache.level)).chain([Level::Memory])
    }

    /// The number of cores in one NUMA node.
    pub fn node_cores(&self) -> u32 {
        self.topology.cores.div_ceil(self.topology.numa_nodes)
    }

    /// The link between a level and the one above it.
    pub fn transfer(&self, level: Level) -> Option<&Transfer> {
        self.transfers.iter().find(|row| row.level == level)
    }
}

impl Bandwidth {
    /// The rate of all bytes that move, including write-allocates.
    pub fn traffic(&self) -> f64 {
        self.traffic_bytes_per_second.unwrap_or(self.bytes_per_second)
    }
}
