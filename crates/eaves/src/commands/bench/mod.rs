//! `eaves bench`: microbenchmarks.

mod markers;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  eaves bench markers")]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// What a pair of markers costs here, beside the bare reads that it cannot avoid
    Markers(markers::Args),
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    match args.benchmark {
        Benchmark::Markers(args) => markers::run(args),
    }
}
