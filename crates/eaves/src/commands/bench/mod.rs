//! `eaves bench`: chooses a microbenchmark, and gives its usage errors their exit status.

mod barrier;
mod c2c;
mod kernel;
mod latency;
mod markers;
pub(super) mod progress;
mod smt;
pub(super) mod study;

use eaves_bench::BenchError;

use crate::mistakes::UsageError;
pub use eaves_run::bench::kernel::Kernels;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
#[command(after_help = "Examples:
  eaves bench triad                    one core, in each level of cache and in memory
  eaves bench copy -w S0:1GB:2 --nt    two threads on socket 0, with non-temporal stores
  eaves bench load --sweep --svg load.svg
  eaves bench 's += a[i] * b[i]' --asm
  eaves bench latency")]
pub struct Args {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    #[command(flatten)]
    kernel: kernel::Args,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Measure latency against working-set size, under load, or between NUMA nodes
    Latency(latency::Args),
    /// Measure the cost of barriers and OpenMP constructs, for each placement of threads
    Barrier(barrier::Args),
    /// Measure the core-to-core latency of each pair of cores
    C2c(c2c::Args),
    /// Find the CPUs that share a core, and measure how SMT siblings slow each other
    Smt(smt::Args),
    /// Measure the overhead of a pair of markers, compared with the reads that it cannot avoid
    #[command(after_help = "Example:\n  eaves bench markers")]
    Markers(markers::Args),
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let status = match args.benchmark {
        None => kernel::run(args.kernel),
        Some(Benchmark::Latency(args)) => latency::run(args),
        Some(Benchmark::Barrier(args)) => barrier::run(args),
        Some(Benchmark::C2c(args)) => c2c::run(args),
        Some(Benchmark::Smt(args)) => smt::run(args),
        Some(Benchmark::Markers(args)) => markers::run(args),
    };
    status.map_err(|error| match error.downcast_ref::<BenchError>() {
        Some(refusal) if refusal.is_usage() => UsageError(refusal.to_string()).into(),
        _ => error,
    })
}
