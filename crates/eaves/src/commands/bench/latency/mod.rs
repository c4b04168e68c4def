//! `eaves bench latency`.

mod loaded;
mod numa;
mod sizes;

use eaves_bench::{Budget, Host};
use eaves_text::units;

use super::study::{RangeArgs, StudyArgs, select};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eaves bench latency --svg latency.svg\n  eaves bench latency --loaded\n  eaves bench latency --numa"
)]
pub struct Args {
    /// Memory latency while the other CPUs read memory, against their bandwidth
    #[arg(long, conflicts_with_all = ["numa", "RangeArgs"])]
    loaded: bool,
    /// Latency and bandwidth from the cores of each NUMA node to the memory of each
    #[arg(long, conflicts_with = "RangeArgs")]
    numa: bool,
    /// The CPUs to use; the first one chases the pointers [default: one of each core]
    #[arg(short = 'C', long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Only this working set [default: a sweep; with --loaded and --numa, well past the caches]
    #[arg(long, value_parser = units::parse_bytes, conflicts_with = "RangeArgs")]
    size: Option<u64>,
    /// What it does anyway
    #[arg(long, hide = true, conflicts_with_all = ["loaded", "numa", "size"])]
    sweep: bool,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    study: StudyArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let host = Host::here()?;
    let cpus = match &args.cpus {
        Some(expression) => select(&host, expression)?,
        None => host.one_per_core(&host.machine.limits.allowed),
    };
    let outputs = args.study.open()?;
    if args.numa {
        return outputs.write(&numa::measure(
            &host,
            &cpus,
            args.size,
            args.study.budget(Budget::USUAL),
        )?);
    }
    if args.loaded {
        let bytes = args.size.map_or_else(|| host.size_in_memory(&cpus), Ok)?;
        return outputs.write(&loaded::measure(
            &host,
            &cpus,
            bytes,
            args.study.budget(Budget::USUAL),
        )?);
    }
    let sizes = match args.size {
        Some(bytes) => vec![bytes],
        None => args.range.sizes(4096, || host.size_in_memory(&cpus[..1]))?,
    };
    outputs.write(&sizes::measure(&host, cpus[0], &sizes, args.study.budget(Budget::BRIEF))?)
}
