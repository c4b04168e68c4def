//! One module per command. Each has `Args` and `run`, which gives the exit status.

mod cpus;
mod pin;
mod topo;

/// The commands that exit with the status of a user's program.
pub const RUN_A_PROGRAM: [&str; 2] = ["pin", "stat"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show sockets, NUMA nodes, caches, cores and what this process may use
    Topo(topo::Args),
    /// Print the CPUs that an expression selects
    Cpus(cpus::Args),
    /// Run a program with each thread on its CPU
    Pin(pin::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Topo(args) => topo::run(args),
            Self::Cpus(args) => cpus::run(args),
            Self::Pin(args) => pin::run(args),
        }
    }
}
