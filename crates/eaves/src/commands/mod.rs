//! One module per command. Each has `Args` and `run`, which gives the exit status.

mod bench;
pub mod control;
mod cpus;
mod diff;
mod doctor;
mod job_result;
pub mod likwid;
mod list;
mod machine;
mod merge;
mod model;
mod mpirun;
mod pin;
mod report;
mod sdk;
mod stat;
mod topo;
mod tune;
mod validate;

/// The commands that exit with the status of a user's program.
pub const RUN_A_PROGRAM: [&str; 5] = ["mpirun", mpirun::agent::NAME, "pin", "report", "stat"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show sockets, NUMA nodes, caches, cores and what this process may use
    #[command(
        after_help = "Examples:\n  eaves topo\n  eaves topo --svg machine.svg --save machine.snapshot"
    )]
    Topo(topo::Args),
    /// Print the CPUs that an expression selects
    Cpus(cpus::Args),
    /// Run a program with each thread on its CPU
    Pin(pin::Args),
    /// Run a program and count what it does, per thread and marked region
    Stat(Box<stat::Args>),
    /// Find a program's hot loops, what limits each, and how much is left to gain
    Report(report::Args),
    /// Find the settings with which a program runs fastest, with no rebuild
    Tune(Box<tune::Args>),
    /// Compare two saved results, and fail on a threshold
    Diff(diff::Args),
    /// Run an MPI job with every rank's threads placed, and count what it does
    Mpirun(Box<mpirun::Args>),
    #[command(name = mpirun::agent::NAME, hide = true)]
    MpirunRank,
    /// Join the results that `eaves stat` wrote for the ranks of a job
    Merge(merge::Args),
    /// Show the groups, quantities, events and kernels that exist, and which work here
    List(list::Args),
    /// Run a microbenchmark
    Bench(Box<bench::Args>),
    /// Measure this machine, and write its machine file
    Machine(machine::Args),
    /// Predict the speed of the loops in a C or Fortran file: layer conditions, ECM, Roofline,
    /// energy
    Model(Box<model::Args>),
    /// Check each group against kernels whose counts are known
    Validate(validate::Args),
    #[command(flatten)]
    Control(control::Command),
    /// Give the flags for building a program with markers, or install the header and library
    Sdk(sdk::Args),
    /// Run one of LIKWID's commands, with its flags and layouts
    #[command(
        after_help = "Examples:\n  eaves likwid topology\n  eaves likwid perfctr -C 0-1 -g FLOPS_DP -m ./app"
    )]
    Likwid {
        /// What follows `likwid-` in its name
        #[arg(value_parser = eaves_likwid::names().collect::<Vec<_>>())]
        name: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Show what works here, why the rest does not, and how to fix it
    Doctor(doctor::Args),
}

impl Command {
    /// `cli` builds the whole command line, from which `sdk` generates man pages and completions.
    pub fn run(self, cli: fn() -> clap::Command) -> anyhow::Result<u8> {
        match self {
            Self::Topo(args) => topo::run(args),
            Self::Cpus(args) => cpus::run(args),
            Self::Pin(args) => pin::run(args),
            Self::Stat(args) => eaves_run::rank::outlive_job(|| stat::run(*args)),
            Self::Report(args) => eaves_run::rank::outlive_job(|| report::run(args)),
            Self::Tune(args) => tune::run(*args),
            Self::Diff(args) => diff::run(args),
            Self::Mpirun(args) => mpirun::run(*args),
            Self::MpirunRank => mpirun::agent::run(),
            Self::Merge(args) => merge::run(args),
            Self::List(args) => list::run(args),
            Self::Bench(args) => bench::run(*args),
            Self::Machine(args) => machine::run(args),
            Self::Model(args) => model::run(*args),
            Self::Validate(args) => validate::run(args),
            Self::Control(command) => command.run(),
            Self::Sdk(args) => sdk::run(args, cli),
            Self::Likwid { name, arguments } => {
                Ok(eaves_likwid::run(name.as_ref(), &arguments, &likwid::RENDERERS))
            }
            Self::Doctor(args) => doctor::run(args),
        }
    }
}
