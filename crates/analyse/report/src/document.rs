//! A report as data. A result of `eaves stat` reads as one that has regions only.

use eaves_result::Ending;
use eaves_result::Omissions;
use eaves_result::Origin;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use eaves_result::Simulation;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Document {
    #[serde(default)]
    pub command: Vec<String>,
    pub exit: Option<Ending>,
    /// False for an MPI job that lacks some rank's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
    /// False if the two runs were seen to differ, so that no rate could be given.
    pub same_work: Option<bool>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// `None` in a stored result that says this only in its warnings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Omissions>,
    #[serde(default)]
    pub skips_waiting: bool,
    pub simulation: Option<Simulation>,
    pub timing: Option<Timing>,
    /// Where the ceilings are from.
    pub machine: Option<MachineNote>,
    /// For each number of cores that some row ran on.
    #[serde(default)]
    pub roofs: Vec<Roofs>,
    #[serde(default)]
    pub figures: IndexMap<String, FigureNote>,
    /// The whole run first.
    pub regions: Vec<Row>,
    /// The hottest first. Each has what it does outside its inner loops.
    #[serde(default)]
    pub loops: Vec<Row>,
    /// Each with its loops, and without the functions that it calls.
    #[serde(default)]
    pub functions: Vec<Row>,
    #[serde(default)]
    pub placement: Vec<CpuUse>,
}

/// Of the native run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Timing {
    /// `timer` or `ptrace`.
    pub method: Option<String>,
    pub samples: u64,
    pub user_seconds: f64,
    pub kernel_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MachineNote {
    pub name: String,
    pub origin: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Roofs {
    pub cores: u32,
    /// In FLOP/s, by a name such as "peak DP".
    pub peaks: IndexMap<String, f64>,
    /// In B/s, by the level's name in figures: `l1`, `l2`, `l3` or `mem`.
    pub bandwidths: IndexMap<String, f64>,
    /// The same for traffic towards the core alone.
    #[serde(default)]
    pub read_bandwidths: IndexMap<String, f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FigureNote {
    #[serde(default)]
    pub unit: String,
    pub meaning: Option<String>,
    /// If some value of it is `null`.
    pub cause: Option<String>,
    pub remedy: Option<String>,
    /// Only a result of `eaves stat` has these: a quantity's source, and a metric's formula.
    #[serde(skip_serializing)]
    pub source: Option<String>,
    #[serde(skip_serializing)]
    pub formula: Option<String>,
}

/// A region, a loop or a function.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    /// Of a region: `program`, `thread` or `process`. Else `loop`, `outside loops`, `function`,
    /// `waiting` or `generated`.
    #[serde(default)]
    pub scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    pub total: Total,
    #[serde(default)]
    pub origin: IndexMap<String, String>,
    /// The width that does most of its FLOPs: `x87`, `scalar`, `128`, `256` or `512`.
    pub vector_width: Option<String>,
    /// The nearest first.
    #[serde(default)]
    pub ceilings: Vec<Ceiling>,
    #[serde(default)]
    pub verdicts: Vec<Verdict>,
    /// Why figures are missing.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Only a result of `eaves stat` has these.
    #[serde(default, skip_serializing)]
    pub threads: Vec<ThreadTime>,
}

#[derive(Debug, Deserialize)]
pub struct ThreadTime {
    pub seconds: Option<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Total {
    pub calls: Option<f64>,
    pub seconds: Option<f64>,
    pub values: IndexMap<String, Option<f64>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub module: String,
    /// In the module's own terms, as `objdump` shows it.
    pub address: u64,
    /// The compiled function.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The calls through which the code was inlined, the outermost first.
    pub inlined_from: Vec<String>,
    /// How many loops of the compiled function are around it.
    pub depth: usize,
    pub source: Vec<SourceLine>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
    /// The part of the row's samples, in percent, if it had any.
    pub time_share: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    /// `l1`, `l2`, `l3`, `mem`, `accesses`, `arithmetic`, `division` or `chain`.
    pub kind: String,
    pub name: String,
    /// How much of it the row reaches, in percent.
    pub reached: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub kind: String,
    /// A few words.
    pub title: String,
    /// The evidence, and what to try.
    pub text: String,
}

/// An online CPU, and what ran on it.
#[derive(Debug, Serialize, Deserialize)]
pub struct CpuUse {
    pub id: u32,
    pub socket: Option<u32>,
    pub numa: Option<u32>,
    pub llc: Option<u32>,
    pub core: Option<u32>,
    pub allowed: bool,
    /// Sampled seconds by thread. Threads count from 0, in the order of their ids.
    pub threads: IndexMap<usize, f64>,
}

/// The levels' names in figures, and for people.
pub const LEVELS: [(&str, &str); 4] = [("l1", "L1"), ("l2", "L2"), ("l3", "L3"), ("mem", "memory")];

impl Row {
    pub fn value(&self, figure: &str) -> Option<f64> {
        self.total.values.get(figure).copied().flatten()
    }

    /// One that a later release has added counts as the least certain of today's.
    pub fn origin(&self, figure: &str) -> Origin {
        use Origin::*;
        let is_named = |it: &Origin| self.origin.get(figure).is_some_and(|name| name == it.name());
        let known = [Exact, Measured, Scaled, Simulated].into_iter().find(is_named);
        self.value(figure).map_or(Unavailable, |_| known.unwrap_or(Perturbed))
    }

    /// The file's name and the line, or else the module's name and the address.
    pub fn location(&self) -> Option<String> {
        let base = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        self.place.as_ref().map(|place| match (&place.file, place.line) {
            (Some(file), Some(line)) => format!("{}:{line}", base(file)),
            _ => format!("{}+{:#x}", base(&place.module), place.address),
        })
    }
}

impl Ceiling {
    /// How the name of a bandwidth towards the core ends.
    pub(crate) const OF_READS: &str = "read bandwidth";

    pub fn is_of_reads(&self) -> bool {
        self.name.ends_with(Self::OF_READS)
    }
}
