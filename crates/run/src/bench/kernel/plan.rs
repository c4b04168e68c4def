//! Expands a request into the list of measurements that it stands for, and runs them.

use std::sync::Arc;

use eaves_bench::{BenchError, Host, Workgroup, WorkgroupText, series, throughput};
use eaves_kernel::Kernel;
use eaves_result::Problem;

use super::request::{Mode, Request};
use super::result::{KernelResult, Measurement, Shape};
use crate::bench::cpus::select_cpus;
use crate::bench::progress::{Progress, measure_each};

struct Step {
    mode: Mode,
    request: throughput::Request,
}

/// The measurements of a request, all of which are known to fit this machine.
pub struct Plan<'a> {
    host: &'a Host,
    kernel: Arc<Kernel>,
    steps: Vec<Step>,
    shape: Shape,
    with_asm: bool,
}

impl<'a> Plan<'a> {
    /// Fails if any of the measurements cannot run. It allocates no arrays.
    pub fn new(request: &Request, kernel: Arc<Kernel>, host: &'a Host) -> Result<Self, BenchError> {
        let steps = steps(request, &kernel, host)?;
        // The largest comes first, so that an error is about the size that the user gave.
        steps.iter().rev().try_for_each(|step| step.request.validate(host))?;
        let shape = match (request.sweep, request.scale) {
            (true, _) => Shape::Sweep,
            (false, true) => Shape::Scale,
            (false, false) => Shape::Points,
        };
        Ok(Self { host, kernel, steps, shape, with_asm: request.with_asm })
    }

    pub fn measure(&self, progress: Progress) -> Result<KernelResult, BenchError> {
        let points = measure_each(&self.kernel.name, &self.steps, progress, |step| {
            let throughput = step.request.measure(self.host)?;
            let asm = self.with_asm.then(|| throughput.groups[0].listing.clone());
            Ok(Measurement { throughput, mode: step.mode, asm })
        })?;
        Ok(KernelResult::new(&self.kernel, self.host, self.shape, points))
    }
}

/// Lists the measurements by mode, then by thread count, then by size.
fn steps(args: &Request, kernel: &Arc<Kernel>, host: &Host) -> Result<Vec<Step>, BenchError> {
    let refuse = |cause: &str| Err(BenchError::Request(cause.into()));
    if args.range.is_given() && !args.sweep {
        return refuse("--from, --to and --points belong to --sweep");
    }
    if args.workgroups.len() > 1 && (args.sweep || args.scale) {
        return refuse(
            "--sweep and --scale take one workgroup, which gives the largest size and the most threads",
        );
    }
    let base = throughput::Request {
        groups: WorkgroupText::resolve(&args.workgroups, host, kernel, args.scale)?,
        non_temporal: args.code.non_temporal,
        huge_pages: args.huge_pages,
        indices: args.indices,
        iterations: args.iterations,
        tuning: args.code.fixed_choices(kernel),
        effort: args.effort,
        ..throughput::Request::new(kernel.clone(), host.target(kernel, args.code.isa)?, &[], 0)
    };
    if args.code.tuning.fused == Some(true) && !base.target.isa.has_fma() {
        let cause = format!("{} has no FMA", base.target.isa);
        return Err(Problem::new(cause, "choose another --isa, or leave out --fma").into());
    }
    let mut modes = args.modes.clone();
    modes.sort_unstable();
    modes.dedup();

    let mut steps = Vec::new();
    for mode in modes {
        for mut groups in workgroups(args, &base, mode, host)? {
            for group in groups.iter_mut().filter(|_| mode == Mode::Copies) {
                group.bytes = group.bytes.saturating_mul(group.cpus.len() as u64);
            }
            let barrier_each_pass = mode == Mode::Shared;
            steps.push(Step {
                mode,
                request: throughput::Request { groups, barrier_each_pass, ..base.clone() },
            });
        }
    }
    Ok(steps)
}

/// Lists the workgroups of each measurement. With `Mode::Copies`, their sizes are still per thread.
fn workgroups(
    args: &Request,
    base: &throughput::Request,
    mode: Mode,
    host: &Host,
) -> Result<Vec<Vec<Workgroup>>, BenchError> {
    if base.groups.len() > 1 {
        return Ok(vec![base.groups.clone()]);
    }
    let given = base.groups.first();
    let all = match (given, &args.cpus) {
        (Some(group), _) => group.cpus.clone(),
        (None, Some(expression)) => select_cpus(host, expression)?,
        (None, None) => {
            host.cores_first().into_iter().take(if args.scale { usize::MAX } else { 1 }).collect()
        }
    };
    let counts = match (args.scale, args.sweep) {
        (false, _) => vec![all.len()],
        (true, false) => series::thread_counts(all.len()),
        (true, true) => {
            (1..=all.len()).filter(|&count| count.is_power_of_two() || count == all.len()).collect()
        }
    };
    let size = given.map(|group| group.bytes).or(args.bytes).or(args.iterations.map(|_| 0));
    let mut points = Vec::new();
    for count in counts {
        let cpus = &all[..count];
        // `sharers` threads divide a given size, whereas a default size is for all threads together.
        let (sharers, copies) =
            if mode == Mode::Copies { (1, count as u64) } else { (count as u64, 1) };
        let in_memory = |cpus| host.size_in_memory(cpus).map(|bytes| bytes / copies);
        let sizes = match size {
            _ if args.sweep => {
                let first = base.min_bytes().max(4096) * sharers;
                args.range.sizes(first, || size.map_or_else(|| in_memory(cpus), Ok))?
            }
            Some(bytes) => vec![bytes],
            None if args.scale => vec![in_memory(&all)?],
            None => base.default_sizes(host, cpus, copies)?,
        };
        let placements = given.map_or(Vec::new(), |group| group.placements.clone());
        points.extend(sizes.into_iter().map(|bytes| {
            vec![Workgroup { cpus: cpus.to_vec(), bytes, placements: placements.clone() }]
        }));
    }
    Ok(points)
}
