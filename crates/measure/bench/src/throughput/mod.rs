//! One point: a kernel on some workgroups, tuned, checked and timed.

mod point;
mod tune;

use std::sync::{Arc, Mutex};

use eaves_kernel::{Build, Frame, Kernel, Target};
use eaves_result::Level;
use eaves_text::units;
use eaves_topo::IdSet;

pub use point::{Caveat, GroupPoint, Point, Rates};
pub use tune::Tuning;

use crate::check::{check, degenerates, shortened};
use crate::estimate::{Estimate, Sample, calibrate};
use crate::system::pages;
use crate::team::{self, SpinBarrier, Team, lock};
use crate::{Arrays, BenchError, Budget, Host, Indices, Routine, Storage, Workgroup};

/// The vector instructions that gather take signed 32-bit indices.
const MAX_INDEXED: usize = i32::MAX as usize;

#[derive(Debug, Clone)]
pub struct Request {
    pub kernel: Arc<Kernel>,
    pub target: Target,
    pub groups: Vec<Workgroup>,
    pub non_temporal: bool,
    pub huge_pages: bool,
    pub indices: Indices,
    /// A group's threads wait for each other after each pass, as after an OpenMP loop.
    pub barrier_each_pass: bool,
    /// Iterations per thread, in place of what the size gives.
    pub iterations: Option<usize>,
    pub tuning: Tuning,
    pub effort: Effort,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    Timed(Budget),
    /// One sample of so many passes, and no other run over the arrays: the work is then known.
    Passes(u64),
}

/// A workgroup, with what follows from its size.
struct Group<'a> {
    cpus: &'a [u32],
    storage: Storage,
    /// With the plain variant.
    build: Build,
    level: Option<Level>,
}

/// For each group, what to run and how many passes.
type Order = Arc<Vec<(Arc<Routine>, u64)>>;

/// A team at work on some groups.
struct Crew<'a, 'b> {
    team: &'a mut Team<'b, Order>,
    threads: Vec<usize>,
}

impl Crew<'_, '_> {
    /// For each group, the time of one pass.
    fn sample(&mut self, routines: &[Arc<Routine>], passes: &[u64]) -> Vec<Sample> {
        let timings = self
            .team
            .time(Arc::new(routines.iter().cloned().zip(passes.iter().copied()).collect()));
        let mut rest = &timings[..];
        let groups = self.threads.iter().zip(passes);
        groups
            .filter_map(|(&threads, &passes)| Some(Sample::new(rest.split_off(..threads)?, passes)))
            .collect()
    }

    /// Passes with which all groups take about as long, so that each is measured beside the others.
    fn calibrate(&mut self, routines: &[Arc<Routine>], seconds: f64) -> Vec<u64> {
        let mut times = Vec::new();
        let slowest = |times: &[Sample]| times.iter().map(|time| time.seconds).fold(0.0, f64::max);
        let passes = calibrate(seconds, |passes| {
            times = self.sample(routines, &vec![passes; routines.len()]);
            slowest(&times) * passes as f64
        });
        if routines.len() == 1 {
            return vec![passes];
        }
        let passes_for = |times: &[Sample]| -> Vec<u64> {
            let seconds = seconds.max(8.0 * slowest(times));
            times.iter().map(|time| (seconds / time.seconds).round() as u64).collect()
        };
        passes_for(&self.sample(routines, &passes_for(&times)))
    }
}

impl Request {
    /// With the usual options, for one group.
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
            effort: Effort::Timed(Budget::USUAL),
        }
    }

    /// Lengths are multiples of this many iterations: whole vectors, and whole cache lines.
    pub fn granule(&self) -> usize {
        let in_line = self.kernel.line_bytes / self.kernel.precision.bytes();
        self.target.lanes(self.kernel.precision).max(if self.kernel.is_strided() {
            1
        } else {
            in_line
        })
    }

    /// The smallest working set for one thread.
    pub fn least_bytes(&self) -> u64 {
        self.granule() as u64 * self.kernel.work().footprint_bytes
    }

    /// A working set inside each level that can hold the kernel, or else one in memory. With several
    /// `copies` of the working set, each size is that of one.
    pub fn usual_sizes(
        &self,
        host: &Host,
        cpus: &[u32],
        copies: u64,
    ) -> Result<Vec<u64>, BenchError> {
        let inside = host.sizes_inside_levels(cpus);
        let most = inside.last().map_or(0, |largest| largest.bytes / copies);
        // Under a wide stride, far more than a cache's size fits into it.
        let sparse = (self.kernel.work().footprint_bytes / self.kernel.cached_bytes(1)).max(1);
        let least = self.least_bytes() * cpus.len() as u64 / copies;
        let sizes = inside.iter().map(|size| most.min(size.bytes / copies * sparse));
        let mut sizes: Vec<u64> = sizes.filter(|&bytes| bytes >= least).collect();
        sizes.dedup();
        if sizes.is_empty() {
            sizes.push(host.size_in_memory(cpus)? / copies);
        }
        Ok(sizes)
    }

    /// Refuses what cannot run. It allocates nothing.
    pub fn validate(&self, host: &Host) -> Result<(), BenchError> {
        self.plan(host).map(drop)
    }

    fn plan(&self, host: &Host) -> Result<Vec<Group<'_>>, BenchError> {
        let mut groups = self
            .groups
            .iter()
            .map(|group| self.plan_group(host, group))
            .collect::<Result<Vec<_>, _>>()?;
        host.afford(self.allocated_bytes(&groups))?;
        let loads = groups.iter().flat_map(|group| {
            let bytes = self.kernel.cached_bytes(group.build.iterations);
            group.cpus.iter().map(move |&cpu| (cpu, bytes))
        });
        let loads: Vec<(u32, u64)> = loads.collect();
        groups.iter_mut().for_each(|group| group.level = host.level_among(group.cpus, &loads));
        Ok(groups)
    }

    fn allocated_bytes(&self, groups: &[Group]) -> u64 {
        let bytes = |group: &Group| {
            group.storage.bytes(&self.kernel, group.build.iterations) * group.cpus.len()
        };
        groups.iter().map(bytes).fold(0, |sum, bytes| sum.saturating_add(bytes as u64))
    }

    fn plan_group<'a>(&self, host: &Host, group: &'a Workgroup) -> Result<Group<'a>, BenchError> {
        let refuse = |problem| Err(BenchError::Request(problem));
        let (kernel, threads) = (&self.kernel, group.cpus.len() as u64);
        let least = self.least_bytes() * threads;
        let iterations =
            self.iterations.unwrap_or((group.bytes / least.max(1)) as usize * self.granule());
        if iterations == 0 || threads == 0 {
            let least = units::format_bytes(least);
            return refuse(format!(
                "the working set is too small: this kernel needs {least} for {threads} thread(s)"
            ));
        }
        let bytes = (iterations as u64)
            .saturating_mul(kernel.work().footprint_bytes)
            .saturating_mul(threads);
        host.afford(bytes)?;
        if iterations > MAX_INDEXED && kernel.arrays.iter().any(|array| array.holds_indices) {
            return refuse("indices have 31 bits, too few for this size\n  fix: use more threads, or a smaller size".into());
        }
        let storage = Storage {
            huge_pages: self.huge_pages,
            indices: self.indices,
            placements: group.placements.clone(),
        };
        let (variant, shifts) = (self.tuning.plain(kernel), storage.shifts(kernel));
        let build = Build {
            target: self.target,
            variant,
            non_temporal: self.non_temporal,
            iterations,
            shifts,
        };
        kernel.build(&build)?;
        Ok(Group { cpus: &group.cpus, storage, build, level: None })
    }

    fn routines(
        &self,
        builds: impl Iterator<Item = Build>,
    ) -> Result<Vec<Arc<Routine>>, BenchError> {
        builds.map(|build| Routine::new(&self.kernel, &build).map(Arc::new)).collect()
    }

    pub fn measure(&self, host: &Host) -> Result<Point, BenchError> {
        let groups = self.plan(host)?;
        let cpus: Vec<u32> = groups.iter().flat_map(|group| group.cpus).copied().collect();
        let group_of: Vec<usize> = groups
            .iter()
            .enumerate()
            .flat_map(|(n, group)| group.cpus.iter().map(move |_| n))
            .collect();
        let barriers: Vec<SpinBarrier> =
            groups.iter().map(|group| SpinBarrier::new(group.cpus.len())).collect();
        let nodes: Mutex<Vec<Vec<Option<IdSet>>>> = Mutex::new(vec![Vec::new(); cpus.len()]);
        let huge_before = pages::huge_bytes();

        let hire = |rank: usize| {
            let (number, group) = (group_of[rank], &groups[group_of[rank]]);
            let mut arrays = Arrays::new(&self.kernel, group.build.iterations, &group.storage)?;
            lock(&nodes)[rank] = arrays.nodes();
            let barrier = self.barrier_each_pass.then_some(&barriers[number]);
            let mut last: Option<(Arc<Routine>, Box<Frame>)> = None;
            Ok(move |order: &Order| {
                let (routine, passes) = &order[number];
                last.take_if(|(known, _)| !Arc::ptr_eq(known, routine));
                let (_, frame) =
                    last.get_or_insert_with(|| (routine.clone(), routine.code.frame()));
                let Some(barrier) = barrier else {
                    return routine.run(frame, Some(&mut arrays), *passes);
                };
                for _ in 0..*passes {
                    routine.run(frame, Some(&mut arrays), 1);
                    barrier.wait();
                }
            })
        };
        team::run(&cpus, hire, |team| {
            let mut crew =
                Crew { team, threads: groups.iter().map(|group| group.cpus.len()).collect() };
            let huge_bytes = pages::huge_bytes()
                .zip(huge_before)
                .map(|(now, before)| now.saturating_sub(before));
            let variants = self.tune(host, &groups, &mut crew)?;
            let builds = groups
                .iter()
                .zip(&variants)
                .map(|(group, &variant)| Build { variant, ..group.build.clone() });
            builds
                .clone()
                .try_for_each(|build| check(&self.kernel, &shortened(&self.kernel, build)))?;
            let routines = self.routines(builds)?;
            let samples = match self.effort {
                Effort::Passes(passes) => crew
                    .sample(&routines, &vec![passes; groups.len()])
                    .into_iter()
                    .map(|only| vec![only])
                    .collect(),
                Effort::Timed(budget) => {
                    let passes = crew.calibrate(&routines, budget.sample_seconds());
                    budget.sample(|| crew.sample(&routines, &passes))
                }
            };
            let nodes = lock(&nodes);
            let mut rest = &nodes[..];
            let parts = groups.iter().zip(variants).zip(routines.iter().zip(&samples));
            let parts = parts.map(|((group, variant), (routine, samples))| {
                let nodes = rest.split_off(..group.cpus.len()).unwrap_or_default();
                GroupPoint::new(self, group, variant, &routine.code, Estimate::of(samples), nodes)
            });
            let parts = parts.collect();
            let huge_share = huge_bytes
                .map(|bytes| (bytes as f64 / self.allocated_bytes(&groups) as f64).min(1.0));
            let degenerate = self.kernel.divides() && degenerates(&self.kernel, &groups[0].build)?;
            Ok(Point::new(self, host, parts, huge_share, degenerate))
        })
    }
}
