//! Measures the installed OpenMP runtimes. It makes the calls that compiled code would make, so no
//! compiler is needed.
//!
//! A runtime reads its settings once and keeps its threads, so each measurement needs a fresh process
//! with the variables of [`environment`].

mod api;
mod gcc;
mod llvm;

use std::sync::Mutex;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::api::Api;
pub use self::api::OpenMpError;
use super::cost::Cost;
use crate::Budget;
use crate::system::thread;
use crate::team::{Timing, lock};

/// An OpenMP runtime library: GCC's libgomp, or LLVM's libomp (or Intel's libiomp5).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Runtime {
    Gcc,
    Llvm,
}

/// How threads wait for each other: active waiting spins, and passive waiting sleeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WaitPolicy {
    Active,
    Passive,
}

impl WaitPolicy {
    pub const BOTH: [Self; 2] = [Self::Active, Self::Passive];

    /// The value of `OMP_WAIT_POLICY`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Passive => "passive",
        }
    }
}

/// A synchronisation construct.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Construct {
    Barrier,
    /// A new parallel region each time, with one iteration per thread.
    #[serde(rename = "parallel for")]
    ParallelFor,
    /// A parallel loop like `parallel for` that also sums doubles.
    Reduction,
}

impl Construct {
    pub const ALL: [Self; 3] = [Self::Barrier, Self::ParallelFor, Self::Reduction];

    pub fn name(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::ParallelFor => "parallel for",
            Self::Reduction => "reduction",
        }
    }
}

/// The variables that make a runtime pin one thread to each of `cpus`.
pub fn environment(cpus: &[u32], policy: WaitPolicy) -> [(&'static str, String); 5] {
    let places: Vec<String> = cpus.iter().map(|cpu| format!("{{{cpu}}}")).collect();
    [
        ("OMP_NUM_THREADS", cpus.len().to_string()),
        ("OMP_PLACES", places.join(",")),
        ("OMP_PROC_BIND", "close".into()),
        ("OMP_DYNAMIC", "false".into()),
        ("OMP_WAIT_POLICY", policy.name().into()),
    ]
}

/// Whether a variable configures an OpenMP runtime, and so could override [`environment`].
pub fn is_runtime_variable(name: &str) -> bool {
    ["OMP_", "GOMP_", "KMP_", "LIBOMP_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Measures each of [`Construct::ALL`] in this process, which must have been started with
/// [`environment`].
pub fn measure(runtime: Runtime, cpus: &[u32], budget: Budget) -> Result<[Cost; 3], OpenMpError> {
    let api: &dyn Api = match runtime {
        Runtime::Gcc => &gcc::Gcc::load()?,
        Runtime::Llvm => &llvm::Llvm::load()?,
    };
    let found = Mutex::new(Vec::new());
    api.parallel(&|number| lock(&found).push((number, thread::current_cpu())));
    lock(&found).sort_unstable();
    let found: Vec<Option<u32>> = lock(&found).iter().map(|&(_, cpu)| cpu).collect();
    if !found.iter().copied().eq(cpus.iter().copied().map(Some)) {
        return Err(OpenMpError::Misplaced { asked: cpus.to_vec(), found });
    }
    let iterations = cpus.len() as i32;
    match api.reduction(iterations) {
        sum if sum == f64::from(iterations) => {}
        sum => return Err(OpenMpError::WrongSum(sum)),
    }
    Ok(Construct::ALL.map(|construct| {
        Cost::ignoring_preemption(budget.per_repeat(|repeats| {
            let start = Instant::now();
            match construct {
                Construct::Barrier => api.barriers(repeats),
                Construct::ParallelFor => (0..repeats).for_each(|_| api.parallel_for(iterations)),
                Construct::Reduction => (0..repeats).for_each(|_| _ = api.reduction(iterations)),
            }
            vec![Timing {
                start,
                end: Instant::now(),
                off_cpu: Default::default(),
                clock_hertz: f64::NAN,
            }]
        }))
    }))
}
