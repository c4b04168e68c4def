//! `eaves list`: what exists, and what works here.

mod cpus;
mod events;
mod groups;

use crate::arguments::group_names;
use crate::output::{OutputArgs, Stream};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eaves list groups\n  eaves list groups FLOPS_DP\n  eaves list events tlb walk\n  eaves list events --cpu zen4"
)]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// The groups for `eaves stat -g`
    #[command(after_help = "Examples:\n  eaves list groups\n  eaves list groups FLOPS_DP")]
    Groups {
        /// Show these in full, with their formulas
        #[arg(value_name = "GROUP")]
        names: Vec<String>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// The quantities that a group's formulas can use
    #[command(after_help = "Example:\n  eaves list quantities")]
    Quantities(OutputArgs),
    /// The events for `eaves stat -e`
    #[command(
        after_help = "Examples:\n  eaves list events tlb walk\n  eaves list events --cpu zen4"
    )]
    Events(events::Args),
    /// The kernels for `eaves bench`
    #[command(after_help = "Example:\n  eaves list kernels")]
    Kernels(OutputArgs),
    /// The processors that have an event table
    #[command(after_help = "Example:\n  eaves list cpus")]
    Cpus(OutputArgs),
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    match args.what {
        What::Groups { names, output } => output.open(Stream::Stdout)?.write_or_drop(
            &groups::Groups::find(&Vec::from_iter(group_names(&names).map(String::from)))?,
        )?,
        What::Quantities(output) => {
            output.open(Stream::Stdout)?.write_or_drop(&groups::Quantities::find()?)?
        }
        What::Events(args) => events::run(args)?,
        What::Kernels(output) => {
            output.open(Stream::Stdout)?.write_or_drop(&super::bench::Kernels::here()?)?
        }
        What::Cpus(output) => output.open(Stream::Stdout)?.write_or_drop(&cpus::Cpus::find()?)?,
    }
    Ok(0)
}
