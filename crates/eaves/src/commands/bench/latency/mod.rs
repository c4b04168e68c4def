//! `eaves bench latency`: its options, and the choice between its three benchmarks.

mod loaded;
mod numa;
mod sizes;

use eaves_run::bench::latency::{Plan, Request};
use eaves_text::units;

use super::progress::with_progress;
use super::study::{RangeArgs, StudyArgs};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eaves bench latency --svg latency.svg\n  eaves bench latency --loaded\n  eaves bench latency --numa"
)]
pub struct Args {
    /// Measure memory latency against the bandwidth that the other CPUs draw
    #[arg(long, conflicts_with_all = ["numa", "RangeArgs"])]
    loaded: bool,
    /// Measure latency and bandwidth from each NUMA node's cores to each node's memory
    #[arg(long, conflicts_with = "RangeArgs")]
    numa: bool,
    /// The CPUs to use; the first one chases the pointers [default: one of each core]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Only this working set [default: a sweep; with --loaded and --numa, well past the caches]
    #[arg(long, value_parser = units::parse_bytes, conflicts_with = "RangeArgs")]
    size: Option<u64>,
    /// A sweep is the default, so this has no effect
    #[arg(long, hide = true, conflicts_with_all = ["loaded", "numa", "size"])]
    sweep: bool,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    study: StudyArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let plan = Plan::new(Request {
        cpus: args.cpus,
        bytes: args.size,
        range: args.range.range(),
        budget: args.study.budget(),
    })?;
    let outputs = args.study.open()?;
    if args.numa {
        outputs.write(&with_progress(|progress| plan.between_nodes(progress))?)
    } else if args.loaded {
        outputs.write(&with_progress(|progress| plan.under_load(progress))?)
    } else {
        outputs.write(&with_progress(|progress| plan.by_size(progress))?)
    }
}
