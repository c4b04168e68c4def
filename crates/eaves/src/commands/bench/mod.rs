//! `eaves bench`: microbenchmarks.

mod barrier;
mod c2c;
mod kernel;
mod latency;
mod markers;
mod smt;
pub(super) mod study;

use eaves_bench::BenchError;

use crate::UsageError;
pub use kernel::list::Kernels;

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
    /// Latency against working-set size, under load, or between NUMA nodes
    Latency(latency::Args),
    /// What barriers and OpenMP constructs cost, by placement
    Barrier(barrier::Args),
    /// The latency between each two cores
    C2c(c2c::Args),
    /// Which CPUs share a core, and how kinds of work slow each other there
    Smt(smt::Args),
    /// What a pair of markers costs here, beside the bare reads that it cannot avoid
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
