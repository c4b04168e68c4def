//! Chooses the kernels and sizes to validate with, and runs them in the child process.

use std::sync::Arc;

use eaves_bench::{Arrays, Host, Routine, Storage};
use eaves_kernel::{BuildOptions, Kernel};
use eaves_result::{Level, Precision};

use super::error::Error;

/// Together these kernels read, write, update an array in place, and divide.
pub const KERNELS: [&str; 5] = ["triad", "load", "copy", "update", "divide"];

/// Every kernel's iterations per trip of its loop divide this number, so no remainder loop runs.
const ITERATION_MULTIPLE: usize = 256;
/// The working set for memory is this many times all caches, or `MIN_MEMORY_BYTES` if that is more.
const CACHE_MULTIPLE: u64 = 4;
const MIN_MEMORY_BYTES: u64 = 64 << 20;

/// One kernel in one ISA and precision, with one working set.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Case {
    pub kernel: String,
    pub precision: Precision,
    /// An index into the host's targets.
    pub target: usize,
    /// The level that its arrays fit into.
    pub level: Level,
    pub iterations: usize,
    pub passes: u64,
}

/// Selects cases by kernel and level. An empty list selects all.
#[derive(Debug, Clone, Default)]
pub struct CaseFilter {
    pub kernels: Vec<String>,
    pub levels: Vec<Level>,
}

impl CaseFilter {
    /// Lists each kernel at each level, and the triad in L1 also in every precision and vector width.
    /// Each case makes enough passes to cover `bytes`.
    pub(crate) fn cases(&self, host: &Host, cpu: u32, bytes: u64) -> Result<Vec<Case>, Error> {
        let cached: u64 = host.capacities(&[cpu]).iter().map(|capacity| capacity.bytes).sum();
        let widest = host.targets.len() - 1;
        let mut cases = Vec::new();
        for size in host.working_set_per_level(&[cpu]) {
            let set_bytes = size.bytes.min(MIN_MEMORY_BYTES.max(CACHE_MULTIPLE * cached));
            let mut forms: Vec<_> =
                KERNELS.iter().map(|&kernel| (kernel, Precision::Double, widest)).collect();
            if size.level == Level::Cache(1) {
                forms.extend((0..widest).map(|target| ("triad", Precision::Double, target)));
                forms.extend((0..=widest).map(|target| ("triad", Precision::Single, target)));
            }
            for (kernel, precision, target) in forms {
                let mut case = Case {
                    kernel: kernel.into(),
                    precision,
                    target,
                    level: size.level,
                    iterations: 0,
                    passes: 0,
                };
                let footprint = case.kernel(host)?.work().footprint_bytes;
                case.iterations = ((set_bytes / footprint) as usize / ITERATION_MULTIPLE).max(1)
                    * ITERATION_MULTIPLE;
                case.passes = bytes.div_ceil(set_bytes);
                cases.push(case);
            }
        }
        cases.retain(|case| {
            (self.kernels.is_empty() || self.kernels.contains(&case.kernel))
                && (self.levels.is_empty() || self.levels.contains(&case.level))
        });
        Ok(cases)
    }
}

impl Case {
    pub(crate) fn kernel(&self, host: &Host) -> Result<Arc<Kernel>, Error> {
        Ok(host.load_kernel(&self.kernel, self.precision)?)
    }

    pub(crate) fn routine(&self, host: &Host, kernel: &Arc<Kernel>) -> Result<Routine, Error> {
        let build = BuildOptions {
            target: host.targets.get(self.target).copied().unwrap_or(host.widest()),
            variant: kernel.default_variant(),
            non_temporal: false,
            iterations: self.iterations,
            shifts: vec![0; kernel.arrays.len()],
        };
        Ok(Routine::new(kernel, &build)?)
    }
}

/// Runs in the child process: executes each case in a marked region that is named by its index.
pub fn run_cases(cases: &str) -> Result<(), Error> {
    let (host, marks) = (Host::here()?, eaves_marker::Markers::load()?);
    for (number, case) in serde_json::from_str::<Vec<Case>>(cases)?.iter().enumerate() {
        let kernel = case.kernel(&host)?;
        let routine = case.routine(&host, &kernel)?;
        host.check_memory(Storage::default().bytes(&kernel, case.iterations) as u64)?;
        let mut arrays = Arrays::new(&kernel, case.iterations, &Storage::default())?;
        let mut frame = routine.code.frame();
        // One unmeasured pass brings the caches into their steady state.
        routine.run(&mut frame, Some(&mut arrays), 1);
        marks.around(&number.to_string(), || {
            routine.run(&mut frame, Some(&mut arrays), case.passes)
        });
    }
    Ok(())
}
