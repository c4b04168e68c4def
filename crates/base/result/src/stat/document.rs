//! The top level of the documents of `eaves stat`.
//!
//! Their type parameter is the list of each region's threads, which is most of a large document. A
//! reader that only counts threads uses `Vec<IgnoredAny>`, and a writer may use any type that
//! serialises as a list of [`Thread`], so neither has to hold them all.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::figure_note::FigureNote;
use super::region::{Region, Thread};
use crate::audit::Audit;
use crate::{Ending, IdSet, Omissions, Simulation};

/// The result of `eaves stat`. A rank's file and a result that was saved early have the same form.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Document<Threads = Vec<Thread>> {
    /// Present where a launcher started eaves as one rank of a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<RankIdentity>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What eaves counted without having started it.
    pub watched: Option<Watched>,
    /// The names of the groups.
    pub groups: Vec<String>,
    /// The CPUs of `-C`, in order.
    pub cpus: Option<Vec<u32>>,
    /// How often the program ran.
    #[serde(default = "one")]
    #[schemars(!default)]
    pub runs: usize,
    pub exit: Ending,
    pub warnings: Vec<String>,
    /// What the result lacks, or an empty list if it is complete. An older result may not have this
    /// field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Omissions>,
    /// Whether spin loops and the OpenMP runtime were left uncounted.
    #[serde(default)]
    #[schemars(!default)]
    pub skips_waiting: bool,
    pub simulation: Option<Simulation>,
    /// The description of each quantity and metric.
    pub figures: IndexMap<String, FigureNote>,
    /// The whole run, named `(program)`, and then the marked regions in order of first use.
    pub regions: Vec<Region<Threads>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
}

fn one() -> usize {
    1
}

/// The counts of one interval of a timeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval<Threads = Vec<Thread>> {
    /// The seconds from the start to the end of the interval.
    pub time: f64,
    #[serde(flatten)]
    pub region: Region<Threads>,
    /// The cause for each figure whose total is null.
    pub causes: IndexMap<String, String>,
}

/// One line of a timeline. The last line is the whole run, and the others are intervals.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum TimelineLine {
    Interval(Box<Interval>),
    WholeRun(Box<Document>),
}

/// Something that is already running, which eaves counts without starting it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Watched {
    /// Whatever runs on the chosen CPUs.
    Cpus,
    /// A cgroup and those below it.
    Cgroup {
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
    },
    /// A process and its descendants.
    Process { pid: u32 },
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// The rank of a job that wrote a document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RankIdentity {
    pub rank: u32,
    /// The number of ranks in the job.
    pub size: u32,
    /// The rank's number among the ranks on its host.
    pub local_rank: Option<u32>,
    /// The number of ranks on its host.
    pub local_size: Option<u32>,
    pub host: String,
    /// The scheduler's id for the job, or else the launcher's.
    pub job: Option<String>,
    /// The name that tells two launches within one job apart, if the launcher gives one.
    pub step: Option<String>,
    /// The sockets of the rank's CPUs.
    #[serde(default)]
    #[schemars(!default)]
    pub sockets: IdSet,
}
