//! The commands for energy, clocks, SMT, prefetchers, the page cache and load.

mod change;
mod freq;

mod memsweep;
mod power;
mod prefetch;
mod restore;
mod selection;

mod smt;
mod text;
mod top;

use eaves_control::HelperConnection;

/// Whether a command line is one of these commands with a program after `--`.
pub fn runs_a_program(mut words: impl Iterator<Item = std::ffi::OsString>) -> bool {
    let is_ours = words.next().is_some_and(|first| {
        ["power", "freq", "smt", "prefetch"].iter().any(|name| first == *name)
    });
    is_ours && words.any(|word| word == "--")
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Measure energy and power, or find the most efficient clock and core count
    Power(power::Args),
    /// Show, measure or set the clocks
    Freq(freq::Args),
    /// Show or switch SMT, or find out whether a program gains from it
    Smt(smt::Args),
    /// Show or switch the hardware prefetchers
    Prefetch(prefetch::Args),
    /// Clear the page cache from NUMA nodes, and flush their CPUs' caches
    Memsweep(memsweep::Args),
    /// Undo the changes made by freq, smt and prefetch
    Restore(restore::Args),
    /// Watch load, clock and power, by socket, core and thread
    Top(top::Args),
    #[command(name = HelperConnection::PRIVATE_HELPER_COMMAND, hide = true)]
    PrivateHelper,
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Power(args) => power::run(args),
            Self::Freq(args) => freq::run(args),
            Self::Smt(args) => smt::run(args),
            Self::Prefetch(args) => prefetch::run(args),
            Self::Memsweep(args) => memsweep::run(args),
            Self::Restore(args) => restore::run(args),
            Self::Top(args) => top::run(args),
            Self::PrivateHelper => Ok(HelperConnection::serve_parent().map(|()| 0)?),
        }
    }
}
