//! The JSON document of `eaves report`.
//!
//! A result of `eaves stat` or of a job reads as a report that has only regions. Reading is lenient
//! for that reason, and so that files of other releases open. A field marked `!default` may be absent
//! when it is read, but is always written.

use eaves_overlap::ACTIVE_SECONDS;
use eaves_profile::SamplingMethod;
use eaves_result::{
    Ending, Level, MaybeProblem, Omissions, OpenEnum, Origin, Problem, Simulation, stat,
};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call_tree::CallTree;
use crate::kinds::{ActivityKind, CeilingKind, Scope, VectorWidth, VerdictKind};

/// The hot loops, regions and functions of a program, with their ceilings and verdicts.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    /// The program and its arguments.
    #[serde(default)]
    #[schemars(!default)]
    pub command: Vec<String>,
    /// How often the program ran. An older report does not have this field, and ran it twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<usize>,
    /// It is null for a process that eaves has not started.
    pub exit: Option<Ending>,
    /// False for an MPI job that lacks some rank's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
    /// False if the two runs were seen to differ, so that no rate could be given.
    pub same_work: Option<bool>,
    #[serde(default)]
    #[schemars(!default)]
    pub warnings: Vec<String>,
    /// What the result lacks, or an empty list if it is complete. An older result does not have this
    /// field, and says so only in its warnings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Omissions>,
    /// Whether spin loops and the OpenMP runtime were left uncounted.
    #[serde(default)]
    #[schemars(!default)]
    pub skips_waiting: bool,
    pub simulation: Option<Simulation>,
    pub timing: Option<Timing>,
    pub machine: Option<MachineNote>,
    /// The roofline for each number of cores that some row ran on.
    #[serde(default)]
    #[schemars(!default)]
    pub roofs: Vec<Roofs>,
    /// The description of each figure.
    #[serde(default)]
    #[schemars(!default)]
    pub figures: IndexMap<String, FigureNote>,
    /// The whole run, followed by the marked regions.
    pub regions: Vec<Row>,
    /// How the threads' elapsed time is divided. An older report does not have this, nor the next three.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<TimeBudget>,
    /// All computing, the hottest first: loop nests as the source has them, and the code outside any.
    #[serde(default)]
    pub nests: Vec<Row>,
    /// All other time, by the line that caused it: the kernel, and waiting.
    #[serde(default)]
    pub activities: Vec<Row>,
    /// Lines with all that they call. A function without lines is one row.
    #[serde(default)]
    pub callers: Vec<Row>,
    /// Global variables and allocation sites, those with most traffic first. Only windows give them.
    #[serde(default)]
    pub data: Vec<Row>,
    /// The loops of the machine code, the hottest first. A loop's figures exclude its inner loops.
    #[serde(default)]
    #[schemars(!default)]
    pub loops: Vec<Row>,
    /// The functions. A function's figures include its loops, and exclude the functions that it calls.
    #[serde(default)]
    #[schemars(!default)]
    pub functions: Vec<Row>,
    #[serde(default)]
    #[schemars(!default)]
    pub placement: Vec<CpuUse>,
    /// In the report of a job, the ranks that it adds up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<RankTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_tree: Option<CallTree>,
}

/// The elapsed time of all threads, which the shares of nests, activities and callers refer to.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TimeBudget {
    pub thread_seconds: f64,
    pub computing_seconds: f64,
    /// The other seconds, by the scopes that `activities` have.
    pub activities: IndexMap<OpenEnum<ActivityKind>, f64>,
    /// The threads that were left out because they hardly ever worked, as a runtime's helpers do.
    pub idle_threads: usize,
    /// The time that was left out because the workers of a library such as OpenBLAS, or of a runtime such as the JVM, slept.
    pub sleeping_pool_seconds: f64,
}

/// One rank of a job.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RankTime {
    pub rank: u32,
    pub host: String,
    /// The time of its whole run.
    pub seconds: Option<f64>,
    /// The percentage of its samples in which it waited for other threads or ranks.
    pub waiting_share: Option<f64>,
    /// The time of its threads in MPI calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpi_seconds: Option<f64>,
    /// The time of its threads without any waiting or sleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_seconds: Option<f64>,
}

/// The samples and the CPU time of the native run.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    /// How the samples were taken: `timer` or `ptrace`. It is null if there are none.
    pub method: Option<OpenEnum<SamplingMethod>>,
    pub samples: u64,
    pub user_seconds: f64,
    pub kernel_seconds: f64,
    /// The windows that the counts are estimated from. It is absent if they come from a second run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<WindowTotal>,
}

/// The short periods in which the program was instrumented.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct WindowTotal {
    pub count: usize,
    /// The time that they took, which is in no other time.
    pub seconds: f64,
}

/// The machine file that the ceilings come from.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MachineNote {
    pub name: String,
    /// How the machine file was made.
    pub origin: String,
}

/// The peak rates and bandwidths of some number of cores.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Roofs {
    pub cores: u32,
    /// The peak rates in FLOP/s, by a name such as "DP peak".
    pub peaks: IndexMap<String, f64>,
    /// The bandwidths in B/s, by level: `l1`, `l2`, `l3` or `mem`.
    pub bandwidths: IndexMap<OpenEnum<Level>, f64>,
    /// The bandwidths in B/s for reads alone, by level.
    #[serde(default)]
    pub read_bandwidths: IndexMap<OpenEnum<Level>, f64>,
}

/// The description of a figure. Its `cause` and `remedy` are set if any of its values is null.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FigureNote {
    /// The base unit, or an empty string for a plain count.
    #[serde(default)]
    #[schemars(!default)]
    pub unit: String,
    pub meaning: Option<String>,
    #[serde(flatten)]
    pub problem: MaybeProblem,
    /// What counted a quantity. Only a result of `eaves stat` has this.
    #[serde(skip_serializing)]
    pub source: Option<OpenEnum<stat::Source>>,
    /// The formula of a metric. Only a result of `eaves stat` has this.
    #[serde(skip_serializing)]
    pub formula: Option<String>,
}

/// A region, some code, a line, an activity or an array.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub name: String,
    /// For a region, `program`, `thread`, `process` or `cpus`. For code, `loop`, `outside loops`,
    /// `function`, `waiting`, `generated`, `nest` or `line`. For an activity, `page faults`, `system call`,
    /// `kernel`, `io`, `lock`, `wait`, `barrier`, `mpi`, `sleep`, `idle` or `preempted`. For data, `variable`,
    /// `allocation` or `other data`.
    #[serde(default)]
    #[schemars(!default)]
    pub scope: OpenEnum<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    pub total: Total,
    /// Where each figure came from: the weakest origin among its inputs.
    #[serde(default)]
    #[schemars(!default)]
    pub origin: IndexMap<String, OpenEnum<Origin>>,
    /// For each figure that is estimated, half of its 95% interval, as a fraction.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub error: IndexMap<String, f64>,
    /// The width that does most of its FLOPs: `x87`, `scalar`, `128`, `256` or `512`.
    pub vector_width: Option<OpenEnum<VectorWidth>>,
    /// Its ceilings, the nearest first.
    #[serde(default)]
    #[schemars(!default)]
    pub ceilings: Vec<Ceiling>,
    /// The parts of `predicted_seconds`: `execution`, the stalls `chain`, `mispredicted`, `store-forwarding`,
    /// `latency` and `tlb`, and what the traffic of `l2`, `l3` and `mem` adds. With `unexplained`, which may be
    /// negative, they add up to `seconds`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub ecm: IndexMap<String, f64>,
    #[serde(default)]
    #[schemars(!default)]
    pub verdicts: Vec<Verdict>,
    /// Why figures are missing. Each note lists their names, and gives the reason after a colon.
    #[serde(default)]
    #[schemars(!default)]
    pub notes: Vec<String>,
    /// The indices in `loops` of a nest's parts. Those too small to be listed are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<usize>,
    /// For page faults, the arrays that the code writes, and that are freed and allocated again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recycled: Vec<String>,
    /// For an MPI call of a job, the seconds that each rank spent in it.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub rank_seconds: IndexMap<u32, f64>,
    /// The threads of a region. Only a result of `eaves stat` has them.
    #[serde(default, skip_serializing)]
    pub threads: Vec<stat::Thread>,
}

/// A row's figures.
// It is read as `stat::Counts`, but a report writes whole numbers with a fraction too.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(from = "stat::Counts")]
pub struct Total {
    /// The number of completed calls of a region.
    pub calls: Option<f64>,
    /// The elapsed time. For a region of several threads, it is the slowest thread's.
    pub seconds: Option<f64>,
    /// Each figure, in the unit that `figures` gives. An unavailable one is null.
    pub values: IndexMap<String, Option<f64>>,
}

/// Where a loop or a function is, in the binary and in the source.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct Place {
    /// The path of the executable or library. It is empty for a line of Python.
    pub module: String,
    /// The address within the module, as `objdump` shows it.
    pub address: u64,
    /// The compiled function.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The calls through which the code was inlined, the outermost first.
    pub inlined_from: Vec<String>,
    /// The number of loops around it in the compiled function.
    pub depth: usize,
    /// An excerpt of its source.
    pub source: Vec<SourceLine>,
    /// The instructions of a hot loop.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assembly: Vec<AssemblyLine>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AssemblyLine {
    pub address: u64,
    /// The instruction in AT&T syntax.
    pub text: String,
    /// The percentage of the row's samples on it. A sample mostly lands just after the instruction that waits.
    pub time_share: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    /// The percentage of the row's samples on this line, if it has any.
    pub time_share: Option<f64>,
    /// Its part of the row's FLOPs, with their origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flops: Option<f64>,
    /// Its simulated L1 misses, with the origin of the row's `l2_bytes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub l1_misses: Option<f64>,
}

/// An upper bound on a row's speed, set by one resource.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ceiling {
    /// `l1`, `l2`, `l3`, `mem`, `accesses`, `arithmetic`, `division` or `chain`.
    pub kind: OpenEnum<CeilingKind>,
    pub name: String,
    /// The percentage of the ceiling that the row reaches.
    pub reached: f64,
}

/// A diagnosis of what limits a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// A fixed name for scripts, such as `memory-bound`, `strided` or `imbalance`.
    pub kind: OpenEnum<VerdictKind>,
    /// The diagnosis in a few words.
    pub title: String,
    /// The evidence, and what to try.
    pub text: String,
    /// The factor by which the whole run would get faster with that, where it can be predicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain: Option<f64>,
    /// For a scalar loop, the flags with which its compiler has been seen to vectorise it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flags: Option<String>,
}

/// An online CPU, and the threads that ran on it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CpuUse {
    pub id: u32,
    pub socket: Option<u32>,
    pub numa: Option<u32>,
    /// The number of its last-level cache.
    pub llc: Option<u32>,
    pub core: Option<u32>,
    /// Whether the program was allowed to run on it.
    pub allowed: bool,
    /// The sampled seconds by thread. Threads are numbered from 0, in the order of their ids.
    pub threads: IndexMap<usize, f64>,
}

impl Document {
    /// Removes the text of source files, and the assembly.
    pub fn remove_source(&mut self) {
        let rows = [
            &mut self.nests,
            &mut self.activities,
            &mut self.callers,
            &mut self.loops,
            &mut self.data,
        ]
        .into_iter()
        .flatten();
        rows.filter_map(|row| row.place.as_mut())
            .for_each(|it| (it.source, it.assembly) = Default::default());
    }

    /// Whether it is a result of `eaves stat`, and so has neither loops nor samples.
    pub fn has_counts_only(&self) -> bool {
        self.timing.is_none()
    }

    /// The name of the time that the regions' rates are divided by.
    pub fn region_time(&self) -> &'static str {
        if self.figures.contains_key(ACTIVE_SECONDS) { ACTIVE_SECONDS } else { "seconds" }
    }
}

impl FigureNote {
    /// Why some value of the figure is null, if the document says.
    pub fn problem(&self) -> Option<&Problem> {
        let MaybeProblem(problem) = &self.problem;
        problem.as_ref()
    }
}

impl From<stat::Counts> for Total {
    fn from(stat::Counts { calls, seconds, values }: stat::Counts) -> Self {
        let values = values.iter().map(|(name, value)| (name.into(), value.map(f64::from)));
        Self { calls: calls.map(f64::from), seconds, values: values.collect() }
    }
}

impl Row {
    /// Returns `None` if the figure is absent or unavailable.
    pub fn value(&self, figure: &str) -> Option<f64> {
        self.total.values.get(figure).copied().flatten()
    }

    /// An origin that a later release has added counts as the weakest that a value can have.
    pub fn origin(&self, figure: &str) -> Origin {
        match (self.value(figure), self.origin.get(figure).and_then(OpenEnum::known)) {
            (None, _) => Origin::Unavailable,
            (Some(_), None | Some(Origin::Unavailable)) => Origin::Perturbed,
            (Some(_), Some(origin)) => origin,
        }
    }

    /// The relative error of a figure that is estimated.
    pub fn error(&self, figure: &str) -> Option<f64> {
        self.value(figure).and(self.error.get(figure).copied())
    }

    /// The reason that its notes give for a missing figure.
    pub fn reason_for(&self, figure: &str) -> Option<&str> {
        let mut notes = self.notes.iter().filter_map(|note| note.split_once(": "));
        notes.find(|(names, _)| names.split(", ").any(|name| name == figure)).map(|(_, why)| why)
    }

    /// Its notes, without the names of the figures that they concern.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(|note| note.split_once(": ").map_or(&note[..], |(_, why)| why))
    }

    /// Whether it is time in page faults, or in a system call that maps memory.
    pub fn is_about_new_memory(&self) -> bool {
        const MAPPING_CALLS: [&str; 5] = ["brk", "mmap", "munmap", "mremap", "madvise"];
        self.scope == Scope::Activity(ActivityKind::PageFaults)
            || self.scope == Scope::Activity(ActivityKind::SystemCall)
                && MAPPING_CALLS.contains(&&self.name[..])
    }

    /// The file's name and the line, or else the module's name and the address.
    pub fn location(&self) -> Option<String> {
        let base = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        self.place.as_ref().map(|place| match (&place.file, place.line) {
            (Some(file), Some(line)) => format!("{}:{line}", base(file)),
            (Some(file), None) if place.module.is_empty() => base(file),
            _ => format!("{}+{:#x}", base(&place.module), place.address),
        })
    }
}

impl Ceiling {
    /// The end of the name of a bandwidth for reads alone. Only the name records that distinction.
    pub(crate) const READ_BANDWIDTH: &str = "read bandwidth";

    pub fn is_read_bandwidth(&self) -> bool {
        self.name.ends_with(Self::READ_BANDWIDTH)
    }
}
