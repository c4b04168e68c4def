//! The JSON document of a job, which `eaves mpirun` and `eaves merge` write.

use std::collections::BTreeMap;
use std::sync::Arc;

use eaves_result::audit::Audit;
use eaves_result::stat::{ByFigure, Counts, FigureNote, Origins, Scope};
use eaves_result::{Ending, IdSet, Omissions, Simulation};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rows::{DomainRow, HostRow, RankRow, Rows, ThreadRow};
use crate::spread::Spread;

/// The merged result of the ranks of an MPI job.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub kind: Kind,
    /// The scheduler's id for the job, or else the launcher's.
    pub job: Option<String>,
    /// The program and arguments of the lowest rank.
    pub command: Vec<String>,
    /// The names of the lowest rank's groups.
    pub groups: Vec<String>,
    /// The number of ranks.
    pub size: u32,
    /// Whether every rank has its final result. If not, totals cover the ranks that are present, as
    /// far as they had run.
    pub complete: bool,
    /// The ranks that have no result.
    pub missing: Vec<MissingRank>,
    /// How the lowest rank that failed ended. Ranks that were merely stopped are considered last.
    pub exit: Ending,
    pub warnings: Vec<String>,
    /// What the result of any rank lacks. It is absent if a rank's result has no such field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Omissions>,
    /// Whether every rank left spin loops and the OpenMP runtime uncounted.
    #[serde(default)]
    #[schemars(!default)]
    pub skips_waiting: bool,
    /// The caches that the lowest rank simulated.
    #[serde(default)]
    pub simulation: Option<Simulation>,
    /// The description of each quantity and metric. Its source and events are those of the first
    /// rank that was merged, and its caveats are those of all ranks.
    pub figures: IndexMap<String, FigureNote>,
    /// The ranks that have a result, in order.
    pub ranks: Vec<RankInfo>,
    pub regions: Vec<Region>,
}

/// The tag that tells a job from the other documents of eaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Job,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MissingRank {
    pub rank: u32,
    /// The host on which the rank ran, if that is known.
    pub host: Option<String>,
}

/// Where a rank ran, and how its program ended.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RankInfo {
    pub rank: u32,
    pub host: Arc<str>,
    /// The CPUs of its threads, in order. It is null if eaves did not place them.
    pub cpus: Option<Vec<u32>>,
    /// The sockets of the rank's CPUs.
    pub sockets: IdSet,
    pub exit: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
}

/// The whole run, or a region that the program marked, over all ranks.
// The rows are not read back from a saved job, because they may take gigabytes.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Region {
    pub name: String,
    pub scope: Scope,
    /// The number of hosts that entered the region.
    pub host_count: usize,
    /// The number of ranks that entered the region.
    pub rank_count: usize,
    /// The number of threads that entered the region.
    pub thread_count: usize,
    pub total: Counts,
    /// For each quantity and metric, the weakest origin among its values that are not null.
    pub origin: Origins,
    /// For each figure that is estimated, the largest of the ranks' relative errors.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub error: BTreeMap<String, f64>,
    /// How each figure varies over the ranks and over the hosts.
    pub spread: ByFigure<Spreads>,
    /// The seconds of consecutive ranks, in a bounded number of slices.
    pub slices: Vec<Slice>,
    /// The total of each host.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, with = "Vec<HostRow<'static>>")]
    pub hosts: Rows,
    /// The figures of each socket that was read.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, with = "Vec<DomainRow<'static>>")]
    pub domains: Rows,
    /// The total of each rank.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, with = "Vec<RankRow<'static>>")]
    pub ranks: Rows,
    /// The figures of each thread. It is empty with `--no-threads`.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, with = "Vec<ThreadRow<'static>>")]
    pub threads: Rows,
}

/// How one figure varies. A spread is null if no rank, or no host, has the figure.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spreads {
    pub ranks: Option<Spread>,
    pub hosts: Option<Spread>,
}

/// The seconds that a range of consecutive ranks spent in a region.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Slice {
    pub first_rank: u32,
    pub last_rank: u32,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Job {
    /// Records which rank ended first. If others were then stopped, it is the likely cause, so a
    /// warning names it and its failure becomes the job's.
    pub fn note_first_to_end(&mut self, rank: u32) {
        let Some(first) = self.ranks.iter().find(|info| info.rank == rank) else { return };
        let is_victim = |other: &RankInfo| other.exit.was_stopped() && other.exit != first.exit;
        if self.ranks.iter().any(is_victim) {
            self.warnings
                .push(format!("rank {rank} on {} ended first: {}", first.host, first.exit));
            self.exit = if first.exit.is_success() { self.exit } else { first.exit };
        }
    }
}
