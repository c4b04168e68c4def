//! The kernels and sizes to try, and running them.

use std::sync::Arc;

use eaves_bench::{Arrays, Host, Routine, Storage};
use eaves_kernel::{Build, Kernel};
use eaves_result::Level;
use eaves_result::Precision;

use crate::validate::Error;

/// Between them they read, write, do both to one array, and divide.
pub const KERNELS: [&str; 5] = ["triad", "load", "copy", "update", "divide"];

/// A multiple of every kernel's iterations in one trip of its loop, so that none are left over.
const GRAIN: usize = 256;
const PAST_THE_CACHES: u64 = 4;
const LEAST_FOR_MEMORY: u64 = 64 << 20;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Case {
    pub kernel: String,
    pub is_single: bool,
    /// An index into the host's targets.
    pub target: usize,
    /// Where its arrays fit.
    pub level: Level,
    pub iterations: usize,
    pub passes: u64,
}

/// Empty lists stand for all.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    pub kernels: Vec<String>,
    pub levels: Vec<Level>,
}

impl Choice {
    /// Each kernel at each level, and the triad in L1 also in every precision and vector width.
    pub(crate) fn cases(&self, host: &Host, cpu: u32, bytes: u64) -> Result<Vec<Case>, Error> {
        let cached: u64 = host.capacities(&[cpu]).iter().map(|capacity| capacity.bytes).sum();
        let widest = host.targets.len() - 1;
        let mut cases = Vec::new();
        for size in host.sizes_inside_levels(&[cpu]) {
            let set_bytes = size.bytes.min(LEAST_FOR_MEMORY.max(PAST_THE_CACHES * cached));
            let mut forms: Vec<_> = KERNELS.iter().map(|&kernel| (kernel, false, widest)).collect();
            if size.level == Level::Cache(1) {
                forms.extend((0..widest).map(|target| ("triad", false, target)));
                forms.extend((0..=widest).map(|target| ("triad", true, target)));
            }
            for (kernel, is_single, target) in forms {
                let mut case = Case {
                    kernel: kernel.into(),
                    is_single,
                    target,
                    level: size.level,
                    iterations: 0,
                    passes: 0,
                };
                let footprint = case.kernel(host)?.work().footprint_bytes;
                case.iterations = ((set_bytes / footprint) as usize / GRAIN).max(1) * GRAIN;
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
        Ok(host.built_in(
            &self.kernel,
            if self.is_single { Precision::Single } else { Precision::Double },
        )?)
    }

    pub(crate) fn routine(&self, host: &Host, kernel: &Arc<Kernel>) -> Result<Routine, Error> {
        let build = Build {
            target: host.targets.get(self.target).copied().unwrap_or(host.widest()),
            variant: kernel.plain_variant(),
            non_temporal: false,
            iterations: self.iterations,
            shifts: vec![0; kernel.arrays.len()],
        };
        Ok(Routine::new(kernel, &build)?)
    }
}

/// In the child: runs each case in a region that is named by its number.
pub fn run_cases(cases: &str) -> Result<(), Error> {
    let (host, marks) = (Host::here()?, eaves_marker::Marks::load()?);
    for (number, case) in serde_json::from_str::<Vec<Case>>(cases)?.iter().enumerate() {
        let kernel = case.kernel(&host)?;
        let routine = case.routine(&host, &kernel)?;
        host.afford(Storage::default().bytes(&kernel, case.iterations) as u64)?;
        let mut arrays = Arrays::new(&kernel, case.iterations, &Storage::default())?;
        let mut frame = routine.code.frame();
        // The first pass leaves the caches as every later one does.
        routine.run(&mut frame, Some(&mut arrays), 1);
        marks.around(&number.to_string(), || {
            routine.run(&mut frame, Some(&mut arrays), case.passes)
        });
    }
    Ok(())
}
