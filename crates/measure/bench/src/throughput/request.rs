//! Describes a throughput measurement, and checks that it can run.

use std::sync::Arc;

use eaves_kernel::{BuildOptions, Kernel, Target, Variant};
use eaves_result::{Level, Problem};
use eaves_text::{counted, units};

use crate::host::ThreadLoad;
use crate::{BenchError, Budget, Host, Indices, Routine, Storage, Workgroup};

/// Gather instructions take signed 32-bit indices.
const MAX_INDEXED: usize = i32::MAX as usize;

/// One throughput measurement: a kernel, the threads and data that it runs on, and how it is timed.
#[derive(Debug, Clone)]
pub struct Request {
    pub kernel: Arc<Kernel>,
    pub target: Target,
    pub groups: Vec<Workgroup>,
    pub non_temporal: bool,
    pub huge_pages: bool,
    pub indices: Indices,
    /// Whether a group's threads meet at a barrier after each pass, as after an OpenMP loop.
    pub barrier_each_pass: bool,
    /// The iterations per thread. If given, they override the size of the working set.
    pub iterations: Option<usize>,
    pub tuning: Tuning,
    pub effort: Effort,
    /// Whether the variants of the loop get only the shortest of trials.
    pub tunes_briefly: bool,
}

/// How long a measurement runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    Timed(Budget),
    /// One sample with this many passes. Nothing else runs over the arrays, so the work is known.
    Passes(u64),
}

/// The choices about the loop that the user has fixed. Those that are `None` are tuned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tuning {
    pub unroll: Option<usize>,
    pub split: Option<usize>,
    pub prefetch_bytes: Option<usize>,
    pub fused: Option<bool>,
    pub staggered: Option<bool>,
}

impl Tuning {
    /// The untuned loop with the fixed choices applied.
    pub fn plain(self, kernel: &Kernel) -> Variant {
        self.applied_to(kernel.default_variant())
    }

    pub(super) fn applied_to(self, variant: Variant) -> Variant {
        Variant {
            unroll: self.unroll.unwrap_or(variant.unroll),
            split: self.split.unwrap_or(variant.split),
            prefetch_bytes: self.prefetch_bytes.unwrap_or(variant.prefetch_bytes),
            fused: self.fused.unwrap_or(variant.fused),
            staggered: self.staggered.unwrap_or(variant.staggered),
        }
    }
}

/// A workgroup with its memory layout, loop length and cache level worked out.
pub(super) struct PlannedGroup<'a> {
    pub cpus: &'a [u32],
    pub storage: Storage,
    /// The build of the untuned loop.
    pub build: BuildOptions,
    pub level: Option<Level>,
}

impl Request {
    /// A request for one workgroup, with the default options.
    pub fn new(kernel: Arc<Kernel>, target: Target, cpus: &[u32], bytes: u64) -> Self {
        Self {
            kernel,
            target,
            groups: vec![Workgroup { cpus: cpus.to_vec(), bytes, placements: Vec::new() }],
            non_temporal: false,
            huge_pages: false,
            indices: Indices::default(),
            barrier_each_pass: false,
            iterations: None,
            tuning: Tuning::default(),
            tunes_briefly: false,
            effort: Effort::Timed(Budget::DEFAULT),
        }
    }

    /// Loop lengths are multiples of this many iterations, so that vectors and cache lines are whole.
    pub fn granule(&self) -> usize {
        let in_line = self.kernel.line_bytes / self.kernel.precision.bytes();
        self.target.lanes(self.kernel.precision).max(if self.kernel.is_strided() {
            1
        } else {
            in_line
        })
    }

    /// The smallest working set for one thread.
    pub fn min_bytes(&self) -> u64 {
        self.granule() as u64 * self.kernel.work().footprint_bytes
    }

    /// Chooses a working set in each level that can hold the kernel, or else one in memory. With
    /// several `copies` of the working set, each size is that of one copy.
    pub fn default_sizes(
        &self,
        host: &Host,
        cpus: &[u32],
        copies: u64,
    ) -> Result<Vec<u64>, BenchError> {
        let inside = host.working_set_per_level(cpus);
        let largest = inside.last().map_or(0, |largest| largest.bytes / copies);
        // A wide stride touches few lines, so a working set far larger than a cache fits into it.
        let sparse = (self.kernel.work().footprint_bytes / self.kernel.cached_bytes(1)).max(1);
        let smallest = self.min_bytes() * cpus.len() as u64 / copies;
        let sizes = inside.iter().map(|size| largest.min(size.bytes / copies * sparse));
        let mut sizes: Vec<u64> = sizes.filter(|&bytes| bytes >= smallest).collect();
        sizes.dedup();
        if sizes.is_empty() {
            sizes.push(host.size_in_memory(cpus)? / copies);
        }
        Ok(sizes)
    }

    /// Fails if the request cannot run. It allocates nothing.
    pub fn validate(&self, host: &Host) -> Result<(), BenchError> {
        self.plan(host).map(drop)
    }

    pub(super) fn plan(&self, host: &Host) -> Result<Vec<PlannedGroup<'_>>, BenchError> {
        let mut groups = self
            .groups
            .iter()
            .map(|group| self.plan_group(host, group))
            .collect::<Result<Vec<_>, _>>()?;
        host.check_memory(self.allocated_bytes(&groups))?;
        let loads = groups.iter().flat_map(|group| {
            let bytes = self.kernel.cached_bytes(group.build.iterations);
            group.cpus.iter().map(move |&cpu| ThreadLoad { cpu, bytes })
        });
        let loads: Vec<_> = loads.collect();
        groups.iter_mut().for_each(|group| group.level = host.level_among(group.cpus, &loads));
        Ok(groups)
    }

    pub(super) fn allocated_bytes(&self, groups: &[PlannedGroup]) -> u64 {
        let bytes = |group: &PlannedGroup| {
            group.storage.bytes(&self.kernel, group.build.iterations) * group.cpus.len()
        };
        groups.iter().map(bytes).fold(0, |sum, bytes| sum.saturating_add(bytes as u64))
    }

    fn plan_group<'a>(
        &self,
        host: &Host,
        group: &'a Workgroup,
    ) -> Result<PlannedGroup<'a>, BenchError> {
        let (kernel, threads) = (&self.kernel, group.cpus.len() as u64);
        let smallest = self.min_bytes() * threads;
        let iterations =
            self.iterations.unwrap_or((group.bytes / smallest.max(1)) as usize * self.granule());
        if iterations == 0 || threads == 0 {
            let smallest = units::format_bytes(smallest);
            return Err(BenchError::Request(format!(
                "the working set is too small: this kernel needs {smallest} for {}",
                counted(threads as usize, "thread")
            )));
        }
        let bytes = (iterations as u64)
            .saturating_mul(kernel.work().footprint_bytes)
            .saturating_mul(threads);
        host.check_memory(bytes)?;
        if iterations > MAX_INDEXED && kernel.arrays.iter().any(|array| array.holds_indices) {
            return Err(Problem::new(
                "indices have 31 bits, which is too few for this size",
                "use more threads, or a smaller size",
            )
            .into());
        }
        let storage = Storage {
            huge_pages: self.huge_pages,
            indices: self.indices,
            placements: group.placements.clone(),
        };
        let (variant, shifts) = (self.tuning.plain(kernel), storage.shifts(kernel));
        let build = BuildOptions {
            target: self.target,
            variant,
            non_temporal: self.non_temporal,
            iterations,
            shifts,
        };
        kernel.build(&build)?;
        Ok(PlannedGroup { cpus: &group.cpus, storage, build, level: None })
    }

    pub(super) fn routines(
        &self,
        builds: impl Iterator<Item = BuildOptions>,
    ) -> Result<Vec<Arc<Routine>>, BenchError> {
        builds.map(|build| Routine::new(&self.kernel, &build).map(Arc::new)).collect()
    }
}
