//! The installed OpenMP runtimes, called as compiled code would call them, so no compiler is needed.
//!
//! A runtime reads its settings once and keeps its threads, so each measurement needs a fresh process
//! with the variables of [`environment`].

mod gcc;
mod llvm;

use std::sync::Mutex;
use std::time::Instant;

use super::Cost;
use crate::Budget;
use crate::system::thread;
use crate::team::{Timing, lock};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Runtime {
    Gcc,
    Llvm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Construct {
    Barrier,
    /// A new region each time, with one iteration per thread.
    ParallelFor,
    /// The same, with a sum of doubles.
    Reduction,
}

impl Construct {
    pub const ALL: [Self; 3] = [Self::Barrier, Self::ParallelFor, Self::Reduction];

    pub fn name(self) -> &'static str {
        ["barrier", "parallel for", "reduction"][self as usize]
    }
}

/// What a loaded runtime can do.
trait Api {
    /// Runs `body` on each thread of a new region, with its number.
    fn parallel(&self, body: &(dyn Fn(usize) + Sync));
    /// One region with so many barriers.
    fn barriers(&self, count: u64);
    fn parallel_for(&self, iterations: i32);
    /// Adds 1 for each iteration.
    fn reduction(&self, iterations: i32) -> f64;
}

#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum OpenMpError {
    #[error("it is not installed: found no {0}")]
    Missing(String),
    #[error("it ran its threads on CPUs {found:?}, and not on {asked:?}")]
    Misplaced { asked: Vec<u32>, found: Vec<Option<u32>> },
    #[error("its reduction gave {0}, and not the number of iterations")]
    WrongSum(f64),
}

pub fn environment(cpus: &[u32], is_active: bool) -> [(&'static str, String); 5] {
    let places: Vec<String> = cpus.iter().map(|cpu| format!("{{{cpu}}}")).collect();
    [
        ("OMP_NUM_THREADS", cpus.len().to_string()),
        ("OMP_PLACES", places.join(",")),
        ("OMP_PROC_BIND", "close".into()),
        ("OMP_DYNAMIC", "false".into()),
        ("OMP_WAIT_POLICY", if is_active { "active" } else { "passive" }.into()),
    ]
}

/// Whether a variable of the user's would override those of [`environment`].
pub fn is_setting(name: &str) -> bool {
    ["OMP_", "GOMP_", "KMP_", "LIBOMP_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Loads the first of some libraries, for good: its threads outlive any owner.
fn open(names: &[&str]) -> Result<&'static libloading::Library, OpenMpError> {
    // SAFETY: an OpenMP runtime's constructors only read the environment and bind this thread.
    let library = names.iter().find_map(|name| unsafe { libloading::Library::new(name) }.ok());
    library
        .map(|library| &*Box::leak(Box::new(library)))
        .ok_or_else(|| OpenMpError::Missing(names[0].into()))
}

/// # Safety
/// `F` must be the type of the function.
unsafe fn function<F: Copy>(
    library: &'static libloading::Library,
    name: &str,
) -> Result<F, OpenMpError> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { library.get::<F>(name.as_bytes()) }
        .map(|symbol| *symbol)
        .map_err(|_| OpenMpError::Missing(name.into()))
}

/// The cost of each of [`Construct::ALL`], in this process.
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
        Cost::of_sleepers(budget.per_repeat(|repeats| {
            let start = Instant::now();
            match construct {
                Construct::Barrier => api.barriers(repeats),
                Construct::ParallelFor => (0..repeats).for_each(|_| api.parallel_for(iterations)),
                Construct::Reduction => (0..repeats).for_each(|_| _ = api.reduction(iterations)),
            }
            vec![Timing {
                start,
                end: Instant::now(),
                presence: Default::default(),
                clock_hertz: f64::NAN,
            }]
        }))
    }))
}

/// As compilers add to a shared double.
fn add_atomically(sum: &std::sync::atomic::AtomicU64, part: f64) {
    use std::sync::atomic::Ordering::Relaxed;
    let mut old = sum.load(Relaxed);
    while let Err(now) =
        sum.compare_exchange_weak(old, (f64::from_bits(old) + part).to_bits(), Relaxed, Relaxed)
    {
        old = now;
    }
}
