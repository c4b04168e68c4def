//! The errors that stop a measurement.

use std::io;
use std::path::{Path, PathBuf};

use eaves_launch::{CacheError, InputError, LaunchError};
use eaves_result::Problem;

/// Why a program could not be run or counted.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Cache(#[from] CacheError),
    #[error(transparent)]
    Engine(#[from] eaves_exact::EngineError),
    #[error("cannot make the memory that holds the counts: {0}")]
    SharedCounts(io::Error),
    #[error("{ENGINE_FAILED}")]
    EngineFailed,
    #[error("cannot serve hardware counters to the program: {0}")]
    Broker(io::Error),
    #[error(transparent)]
    Observe(#[from] ObserveError),
}

static ENGINE_FAILED: Problem = Problem::fixed(
    "the instrumentation engine could not start the program",
    "see `eaves doctor`, or measure natively with --source os",
);

impl RunError {
    /// The cause and the remedy, if there is a known remedy.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Launch(error) => error.problem(),
            Self::Cache(CacheError(problem)) => Some(problem.clone()),
            Self::Engine(error) => error.problem(),
            Self::EngineFailed => Some(ENGINE_FAILED.clone()),
            Self::Observe(error) => error.problem(),
            Self::Input(_) | Self::SharedCounts(_) | Self::Broker(_) => None,
        }
    }
}

/// Why something that is already running could not be counted.
#[derive(Debug, thiserror::Error)]
pub enum ObserveError {
    #[error("there is no process {0}")]
    NoProcess(u32),
    #[error("{}", too_many_new_threads(*.pid))]
    ThreadsStartTooFast { pid: u32 },
    #[error("{}", no_cgroup(.path, .cause))]
    NoCgroup { path: PathBuf, cause: io::Error },
    #[error("cannot wait for Ctrl-C: {0}")]
    Signals(io::Error),
}

impl ObserveError {
    fn problem(&self) -> Option<Problem> {
        match self {
            Self::ThreadsStartTooFast { pid } => Some(too_many_new_threads(*pid)),
            Self::NoCgroup { path, cause } => Some(no_cgroup(path, cause)),
            Self::NoProcess(_) | Self::Signals(_) => None,
        }
    }
}

fn too_many_new_threads(pid: u32) -> Problem {
    Problem::new(
        format!("process {pid} starts threads faster than eaves can attach to them"),
        "start it under eaves, or use --cgroup",
    )
}

fn no_cgroup(path: &Path, cause: &io::Error) -> Problem {
    Problem::new(
        format!("cannot open the cgroup {}: {cause}", path.display()),
        "name a directory below /sys/fs/cgroup; /proc/PID/cgroup has a process's",
    )
}
