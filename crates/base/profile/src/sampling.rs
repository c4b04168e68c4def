//! Where the native run spent its time: samples by code and thread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stacks::Stacks;
use crate::time::SampledTime;

/// The samples of a native run, summed by code and thread.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sampling {
    pub method: SamplingMethod,
    pub samples: Vec<Sample>,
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
    /// The sampled CPU time in code that the instrumented run never reached.
    pub unreached_seconds: f64,
    pub stacks: Stacks,
}

/// How samples were taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SamplingMethod {
    /// By the kernel's CPU-clock event, through `perf_event_open`.
    #[default]
    Timer,
    /// By stopping each running thread briefly with `ptrace`.
    Ptrace,
}

/// The samples of one thread in some code.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    /// An index in `Profile::code`.
    pub code: usize,
    /// The thread id.
    pub thread: u32,
    pub time: SampledTime,
}

/// A thread that has samples.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SampledThread {
    pub pid: u32,
    pub seconds_by_cpu: BTreeMap<u32, f64>,
    /// Whether it ran for only a few sampling periods, so that similar threads may have no sample.
    pub is_brief: bool,
}

impl eaves_result::Named for SamplingMethod {
    const ALL: &'static [Self] = &[Self::Timer, Self::Ptrace];

    fn name(self) -> &'static str {
        match self {
            Self::Timer => "timer",
            Self::Ptrace => "ptrace",
        }
    }
}
