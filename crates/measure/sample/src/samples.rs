//! The result of sampling: times by instruction and thread.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use eaves_profile::{SampledThread, SampledTime, SamplingMethod};

/// Where a sampled instruction is, independently of the address at which its file was mapped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// At an offset in a file. `file` is an index in [`Samples::files`].
    InFile { file: usize, offset: u64 },
    /// In memory that no file backs.
    Generated,
}

/// The samples of a run, scaled to the CPU time that the kernel reports.
#[derive(Debug, Default)]
pub struct Samples {
    pub method: SamplingMethod,
    pub files: Vec<PathBuf>,
    /// The samples by location and thread id.
    pub times: HashMap<(Location, u32), SampledTime>,
    /// The threads that have samples, by thread id.
    pub threads: BTreeMap<u32, SampledThread>,
    /// The elapsed time during which at least one thread ran in user space.
    pub busy_seconds: f64,
    /// The user CPU time of threads that ended before their first sample. No sample includes it.
    pub unattributed_seconds: f64,
    /// The CPU time of threads so brief that their samples favour some parts of their work.
    pub biased_seconds: f64,
    /// The CPU time whose samples the kernel dropped. It is spread evenly over the other samples.
    pub lost_seconds: f64,
}
