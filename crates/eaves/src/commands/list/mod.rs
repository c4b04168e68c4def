//! `eaves list` shows the groups, quantities, events, kernels and processors that eaves knows, and
//! which of them work on this machine.

mod cpus;
mod events;
mod groups;

use crate::output::{OutputArgs, Stream};
use eaves_options::group_names;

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
    /// List the performance groups for `eaves stat -g`
    #[command(after_help = "Examples:\n  eaves list groups\n  eaves list groups FLOPS_DP")]
    Groups {
        /// Show these groups in full, with their formulas
        #[arg(value_name = "GROUP")]
        names: Vec<String>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// List the quantities that a group's formulas can use
    #[command(after_help = "Example:\n  eaves list quantities")]
    Quantities(OutputArgs),
    /// List the events for `eaves stat -e`
    #[command(
        after_help = "Examples:\n  eaves list events tlb walk\n  eaves list events --cpu zen4"
    )]
    Events(events::Args),
    /// List the kernels for `eaves bench`
    #[command(after_help = "Example:\n  eaves list kernels")]
    Kernels(OutputArgs),
    /// List the processors that have an event table
    #[command(after_help = "Example:\n  eaves list cpus")]
    Cpus(OutputArgs),
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    match args.what {
        What::Groups { names, output } => {
            let names: Vec<_> = group_names(&names).map(String::from).collect();
            output.open(Stream::Stdout)?.write_or_drop(&groups::GroupListing::of(&names)?)?
        }
        What::Quantities(output) => {
            output.open(Stream::Stdout)?.write_or_drop(&eaves_run::list::quantities()?)?
        }
        What::Events(args) => events::run(args)?,
        What::Kernels(output) => {
            output.open(Stream::Stdout)?.write_or_drop(&super::bench::Kernels::here()?)?
        }
        What::Cpus(output) => {
            output.open(Stream::Stdout)?.write_or_drop(&eaves_run::list::cpus()?)?
        }
    }
    Ok(0)
}
