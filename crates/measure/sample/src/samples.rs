//! The result of sampling.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    Timer,
    Ptrace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spot {
    /// `file` is an index in [`Samples::files`].
    InFile { file: usize, offset: u64 },
    /// In memory that is no file's.
    Generated,
}

/// The samples of one thread at one spot.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Hit {
    pub samples: u64,
    pub cpu_seconds: f64,
    /// Each sample's time, divided by the number of threads that worked beside each other then.
    pub wall_seconds: f64,
}

impl std::ops::AddAssign for Hit {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.cpu_seconds += other.cpu_seconds;
        self.wall_seconds += other.wall_seconds;
    }
}

#[derive(Debug, Default)]
pub struct ThreadTime {
    pub pid: u32,
    pub seconds_by_cpu: BTreeMap<u32, f64>,
    /// It ran for only a few samples' time, so threads like it may have had none.
    pub is_brief: bool,
}

#[derive(Debug, Default)]
pub struct Samples {
    pub method: Method,
    pub files: Vec<PathBuf>,
    /// By spot and thread id.
    pub hits: HashMap<(Spot, u32), Hit>,
    /// Those that were sampled, by thread id.
    pub threads: BTreeMap<u32, ThreadTime>,
    /// The elapsed time during which any thread ran in user space.
    pub busy_seconds: f64,
    /// CPU time in user space of threads that ended before their first sample. No hit has it.
    pub unplaced_seconds: f64,
    /// CPU time of threads so brief that their samples favour some parts of their work.
    pub uneven_seconds: f64,
    /// CPU time whose samples the kernel had to drop. The hits share it evenly.
    pub lost_seconds: f64,
}
