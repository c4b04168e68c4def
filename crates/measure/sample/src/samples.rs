//! The result of sampling: times by instruction and thread.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use eaves_profile::{SampledThread, SampledTime, SamplingMethod};

use crate::context::Context;
use crate::history::TimedSample;
use crate::location::Location;

/// The samples of a run, scaled to the CPU time that the kernel reports.
#[derive(Debug, Default)]
pub struct Samples {
    pub method: SamplingMethod,
    pub files: Vec<PathBuf>,
    /// The samples by location and thread id.
    pub times: HashMap<(Location, u32), SampledTime>,
    /// Single samples in the order of their times. No gaps are filled in them.
    pub history: Vec<TimedSample>,
    /// The samples in files' code during pauses. Only the timer takes any.
    pub in_pauses: Option<Vec<TimedSample>>,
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
    /// The share of all those times that went to taking the samples.
    pub sampling_share: f64,
    /// The time outside pauses for which threads had lost their CPUs, or were stopped for a sample by `ptrace`.
    pub preempted_seconds: f64,
    /// It is empty unless stacks were asked for.
    pub context: Context,
}
