//! What `eaves mpirun` is asked to do: each rank's task, the layout, the hosts and the launcher.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use eaves_mpi::layout::{self, Expressions, PerDomain};
use eaves_mpi::{MAX_RANKS, variable};
use eaves_result::Problem;
use serde::{Deserialize, Serialize};

use crate::placement::PlacementRequest;
use crate::{report, stat};

/// The limit on the threads of a rank, and on the ranks in a domain.
pub const MAX_THREADS: u32 = 1 << 14;
/// The status with which a job or a rank ends if eaves itself fails.
pub(super) const OWN_FAILURE: u8 = 125;
/// The hidden command of eaves that the launcher starts.
pub const AGENT_COMMAND: &str = "mpirun-rank";

/// The options of `eaves mpirun`, apart from those that concern its output.
#[derive(Debug, Clone)]
pub struct Request {
    pub task: Task,
    pub layout: Layout,
    pub launching: Launching,
}

/// What every rank does. The layout supplies the CPUs of its placement.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    /// Counts the program as `eaves stat` does. The results are merged into one job.
    Stat(Box<stat::Request>),
    /// Profiles the program as `eaves report` does. The results are merged into one report.
    Report(Box<ReportTask>),
    /// Only places the program, as `eaves pin` does. The job has no result.
    Pin { command: Vec<OsString>, placement: PlacementRequest },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReportTask {
    pub command: Vec<OsString>,
    pub placement: PlacementRequest,
    pub method: report::Method,
    /// The machine for the ceilings and the caches, in place of each host's own.
    pub machine: Option<stat::Machine>,
}

/// How many ranks there are, and where they run.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    /// The number of ranks. The default is what `per` or `cpus` give, or else the Slurm job's tasks.
    pub ranks: Option<u32>,
    /// The threads of each rank. The default is `OMP_NUM_THREADS`, or else an equal part of the
    /// domain of `per`, or else Slurm's CPUs per task, or else one.
    pub threads: Option<u32>,
    pub per: Option<PerDomain>,
    /// One CPU expression for each rank of a host.
    pub cpus: Vec<String>,
    /// The CPU expression for helper threads.
    pub helpers: Option<String>,
    /// Whether threads use every hardware thread, and not only one of each core.
    pub smt: bool,
    /// Whether ranks may share CPUs if there are too few.
    pub oversubscribe: bool,
}

/// Where and how the ranks are started.
#[derive(Debug, Clone)]
pub struct Launching {
    pub hosts: Hosts,
    /// A kind of launcher, such as `openmpi`, or its file. The default suits the program's MPI.
    pub launcher: Option<String>,
    /// The launcher's own options, one word each.
    pub launcher_options: Vec<String>,
    /// Variables for every rank, as `NAME=VALUE`, or as `NAME` to pass on this process's value.
    pub variables: Vec<OsString>,
    /// The path of eaves on the hosts. The default is this process's executable.
    pub remote_eaves: Option<String>,
    /// The address of this host to which the ranks connect. The default is any.
    pub address: Option<String>,
    /// How long to wait for the launcher to start another process.
    pub start_timeout: Duration,
    /// How long programs get to end after a signal, or after another rank's crash.
    pub grace: Duration,
}

/// Where the list of hosts comes from.
#[derive(Debug, Clone, Default)]
pub enum Hosts {
    /// The scheduler's allocation, or else this host.
    #[default]
    Allocated,
    /// A list such as `a,b:4,n[01-08]`.
    List(String),
    /// A host file, as for Open MPI, MPICH or PBS.
    File(PathBuf),
}

impl Default for Launching {
    fn default() -> Self {
        Self {
            hosts: Hosts::Allocated,
            launcher: None,
            launcher_options: Vec::new(),
            variables: Vec::new(),
            remote_eaves: None,
            address: None,
            start_timeout: Duration::from_secs(120),
            grace: Duration::from_secs(10),
        }
    }
}

impl Task {
    /// The program and its arguments.
    pub fn command(&self) -> &[OsString] {
        match self {
            Self::Stat(request) => &request.command,
            Self::Report(task) => &task.command,
            Self::Pin { command, .. } => command,
        }
    }

    /// Checks that a rank can do it, and reads the files that other hosts may lack.
    pub(super) fn portable(self) -> anyhow::Result<Self> {
        let mut request = match self {
            Self::Stat(request) => request,
            Self::Report(mut task) => {
                task.machine = task.machine.map(stat::Machine::portable).transpose()?;
                return Ok(Self::Report(task));
            }
            Self::Pin { .. } => return Ok(self),
        };
        for (option, is_given) in [
            ("--replay", request.replay),
            ("--separate", request.separate),
            ("--interval", request.interval.is_some()),
        ] {
            ensure!(!is_given, Self::refusal(option));
        }
        request.machine = request.machine.map(stat::Machine::portable).transpose()?;
        Ok(Self::Stat(request))
    }

    /// The problem with an option of `eaves stat` that a rank cannot take.
    pub fn refusal(option: &str) -> Problem {
        Problem::new(
            format!("a rank of `eaves mpirun` cannot take {option}"),
            "leave it out, or have the launcher start `eaves stat`",
        )
    }
}

impl Layout {
    /// Fills in the defaults that come from OpenMP's and Slurm's variables.
    pub(super) fn resolved(&self) -> Result<layout::Request, Problem> {
        let is_prescribed = self.per.is_some() || !self.cpus.is_empty();
        let of_slurm = |name, max| {
            variable(name)?.parse().ok().filter(|count| !is_prescribed && (1..=max).contains(count))
        };
        let ranks = self.ranks.or_else(|| of_slurm("SLURM_NTASKS", MAX_RANKS));
        if ranks.is_none() && !is_prescribed {
            return Err(Problem::new(
                "mpirun needs a number of ranks",
                "add -n 4, or --per-socket 1",
            ));
        }
        let threads = (self.threads.or_else(openmp_threads))
            .or_else(|| of_slurm("SLURM_CPUS_PER_TASK", MAX_THREADS));
        Ok(layout::Request {
            ranks,
            threads: threads.filter(|_| self.cpus.is_empty()),
            per: self.per,
            smt: self.smt,
            oversubscribe: self.oversubscribe,
        })
    }

    pub(super) fn expressions(&self) -> Expressions {
        Expressions { ranks: self.cpus.clone(), helpers: self.helpers.clone() }
    }
}

/// The threads that `OMP_NUM_THREADS` asks for, over all levels of nesting.
pub(super) fn openmp_threads() -> Option<u32> {
    let levels = variable("OMP_NUM_THREADS")?;
    let threads = levels
        .split(',')
        .try_fold(1u32, |threads, level| threads.checked_mul(level.trim().parse().ok()?));
    threads.filter(|threads| (1..=MAX_THREADS).contains(threads))
}

/// Splits the values of an option into words, as a shell would. `option` names it in messages.
pub fn split_words(option: &str, texts: &[impl AsRef<str>]) -> anyhow::Result<Vec<String>> {
    let words = |text: &str| {
        shlex::split(text).with_context(|| format!("{option} {text:?} ends inside a quotation"))
    };
    let lists = texts.iter().map(|text| words(text.as_ref()));
    Ok(lists.collect::<anyhow::Result<Vec<_>>>()?.concat())
}
