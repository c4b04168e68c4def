//! From the options to the list of points.

use std::sync::Arc;

use eaves_bench::throughput::{Effort, Request, Tuning};
use eaves_bench::{Budget, Host, Indices, Workgroup, WorkgroupText, series};
use eaves_kernel::Kernel;

use super::{Args, CodeArgs, IndexOrder, Mode};
use crate::UsageError;
use crate::commands::bench::study::select;

impl CodeArgs {
    pub(super) fn tuning(&self, kernel: &Kernel) -> Tuning {
        let plain = self.plain.then(|| kernel.plain_variant());
        Tuning {
            unroll: self.unroll.map(usize::from).or(plain.map(|plain| plain.unroll)),
            split: self.split.map(usize::from).or(plain.map(|plain| plain.split)),
            prefetch_bytes: self
                .prefetch
                .map(|bytes| bytes as usize)
                .or(plain.map(|plain| plain.prefetch_bytes)),
            fused: self.fma.or(plain.map(|plain| plain.fused)),
            staggered: self.stagger.or(plain.map(|plain| plain.staggered)),
        }
    }
}

/// By mode, then by thread count, then by size.
pub fn points(
    args: &Args,
    kernel: &Arc<Kernel>,
    host: &Host,
) -> anyhow::Result<Vec<(Mode, Request)>> {
    let refuse = |problem: &str| Err(UsageError(problem.into()).into());
    if args.range.is_given() && !args.sweep {
        return refuse("--from, --to and --points belong to --sweep");
    }
    if args.workgroups.len() > 1 && (args.sweep || args.scale) {
        return refuse(
            "a study takes one workgroup, whose size and threads are the most that it goes to",
        );
    }
    let base = Request {
        groups: WorkgroupText::resolve(&args.workgroups, host, kernel, args.scale)?,
        non_temporal: args.code.nt,
        huge_pages: args.huge,
        indices: match args.indices {
            IndexOrder::Random => Indices::Random,
            IndexOrder::Ascending => Indices::Ascending,
        },
        iterations: args.length.map(|length| length as usize),
        tuning: args.code.tuning(kernel),
        effort: args.passes.map_or(Effort::Timed(args.study.budget(Budget::USUAL)), Effort::Passes),
        ..Request::new(kernel.clone(), host.target(kernel, args.code.isa)?, &[], 0)
    };
    if args.code.fma == Some(true) && !base.target.isa.has_fma() {
        return refuse(&format!(
            "{} has no FMA\n  fix: choose another --isa, or leave out --fma",
            base.target.isa
        ));
    }
    let mut modes = args.mode.clone();
    modes.sort_by_key(|&mode| mode as u8);
    modes.dedup();

    let mut points = Vec::new();
    for mode in modes {
        for mut groups in workgroups(args, &base, mode, host)? {
            for group in groups.iter_mut().filter(|_| mode == Mode::Copies) {
                group.bytes = group.bytes.saturating_mul(group.cpus.len() as u64);
            }
            points.push((
                mode,
                Request { groups, barrier_each_pass: mode == Mode::Shared, ..base.clone() },
            ));
        }
    }
    Ok(points)
}

/// Those of each point. With `Mode::Copies`, their sizes are still those of one thread.
fn workgroups(
    args: &Args,
    base: &Request,
    mode: Mode,
    host: &Host,
) -> anyhow::Result<Vec<Vec<Workgroup>>> {
    if base.groups.len() > 1 {
        return Ok(vec![base.groups.clone()]);
    }
    let given = base.groups.first();
    let all = match (given, &args.cpus) {
        (Some(group), _) => group.cpus.clone(),
        (None, Some(expression)) => select(host, expression)?,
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
    let size = given.map(|group| group.bytes).or(args.size).or(args.length.map(|_| 0));
    let mut points = Vec::new();
    for count in counts {
        let cpus = &all[..count];
        // How many threads a size is for. The default sizes are for all of them.
        let (sharers, copies) =
            if mode == Mode::Copies { (1, count as u64) } else { (count as u64, 1) };
        let in_memory = |cpus| host.size_in_memory(cpus).map(|bytes| bytes / copies);
        let sizes = match size {
            _ if args.sweep => {
                let first = base.least_bytes().max(4096) * sharers;
                args.range.sizes(first, || size.map_or_else(|| in_memory(cpus), Ok))?
            }
            Some(bytes) => vec![bytes],
            None if args.scale => vec![in_memory(&all)?],
            None => base.usual_sizes(host, cpus, copies)?,
        };
        let placements = given.map_or(Vec::new(), |group| group.placements.clone());
        points.extend(sizes.into_iter().map(|bytes| {
            vec![Workgroup { cpus: cpus.to_vec(), bytes, placements: placements.clone() }]
        }));
    }
    Ok(points)
}
