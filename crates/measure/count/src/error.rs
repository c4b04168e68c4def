//! The errors that stop a measurement.

use std::io;

use eaves_launch::{CacheError, LaunchError};
use eaves_result::Problem;

/// Why a program could not be run or counted.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Cache(#[from] CacheError),
    #[error(transparent)]
    Engine(#[from] eaves_exact::EngineError),
    #[error("cannot make the memory that holds the counts: {0}")]
    SharedCounts(io::Error),
    #[error(
        "{}",
        Problem::new(
            "the instrumentation engine could not start the program",
            "see `eaves doctor`, or measure natively with --source os"
        )
    )]
    EngineFailed,
    #[error("cannot serve hardware counters to the program: {0}")]
    Broker(io::Error),
    #[error(transparent)]
    Observe(#[from] ObserveError),
}

/// Why something that is already running could not be counted.
#[derive(Debug, thiserror::Error)]
pub enum ObserveError {
    #[error("there is no process {0}")]
    NoProcess(u32),
    #[error(
        "{}", Problem::new(format!("process {pid} starts threads faster than eaves can attach to them"), "start it under eaves, or use --cgroup")
    )]
    ThreadsStartTooFast { pid: u32 },
    #[error("{}", Problem::new(
        format!("cannot open the cgroup {}: {cause}", .path.display()),
        "name a directory below /sys/fs/cgroup; /proc/PID/cgroup has a process's",
    ))]
    NoCgroup { path: std::path::PathBuf, cause: io::Error },
    #[error("cannot wait for Ctrl-C: {0}")]
    Signals(io::Error),
}
