//! The command line of `eaves mpirun`, and the layout and launch that it asks for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use eaves_mpi::MAX_RANKS;
use eaves_options::time;
use eaves_run::mpirun::{Domain, Hosts, Launching, Layout, MAX_THREADS, PerDomain, split_words};
use eaves_text::ValueError;

use crate::job::JobOutputArgs;

const LAYOUT: &str = "Ranks and threads";
const COUNTING: &str = "Counting";
const REPORTING: &str = "Reporting";
const LAUNCHING: &str = "Hosts and launcher";

#[derive(clap::Args)]
#[command(
    override_usage = "eaves mpirun -n <RANKS> [OPTIONS] -- <CMD>...",
    after_help = "With no option for counting or output, the job is only placed.\n\nExamples:\n  \
        eaves mpirun -n 8 --threads 4 -g FLOPS_DP -m -- ./app\n  \
        eaves mpirun -n 8 --report -o job.html -- ./app\n  \
        eaves mpirun --hostfile hosts --per-numa 1 --dry-run -- ./app",
    group = clap::ArgGroup::new("per").args(["per_node", "per_socket", "per_numa", "per_cache", "cpus"]),
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
    /// Print the placement and the commands, and do not run the program
    #[arg(long)]
    pub dry_run: bool,
    /// Take the hosts' topology from `eaves topo --save`: one file for all, or one for each
    #[arg(long, value_name = "PATH", requires = "dry_run")]
    pub root: Vec<PathBuf>,

    /// How many ranks [default: what --per-* or -C give, else the Slurm job's tasks]
    #[arg(short = 'n', long, alias = "np", value_name = "RANKS", value_parser = ranks, help_heading = LAYOUT)]
    ranks: Option<u32>,
    /// Threads of each rank [default: OMP_NUM_THREADS, else an equal part of the domain under --per-*, else 1]
    #[arg(short, long, value_name = "T", value_parser = up_to(MAX_THREADS), conflicts_with = "cpus", help_heading = LAYOUT)]
    pub threads: Option<u32>,
    /// Ranks on each host
    #[arg(long, value_name = "N", value_parser = up_to(MAX_THREADS), help_heading = LAYOUT)]
    per_node: Option<u32>,
    /// Ranks on each socket
    #[arg(long, value_name = "N", value_parser = up_to(MAX_THREADS), help_heading = LAYOUT)]
    per_socket: Option<u32>,
    /// Ranks on each NUMA node
    #[arg(long, value_name = "N", value_parser = up_to(MAX_THREADS), help_heading = LAYOUT)]
    per_numa: Option<u32>,
    /// Ranks on each last-level cache
    #[arg(long, value_name = "N", value_parser = up_to(MAX_THREADS), help_heading = LAYOUT)]
    per_cache: Option<u32>,
    /// The CPUs of one rank on each host; repeat it for the next: -C S0:0-3 -C S1:0-3
    #[arg(short = 'C', long, value_name = "EXPR", help_heading = LAYOUT)]
    cpus: Vec<String>,
    /// Use every hardware thread, and not only one of each core
    #[arg(long, conflicts_with = "cpus", help_heading = LAYOUT)]
    smt: bool,
    /// Let ranks share CPUs if there are too few
    #[arg(long, help_heading = LAYOUT)]
    pub oversubscribe: bool,
    /// The CPUs for helper threads [default: those that no worker has, else the rank's own]
    #[arg(long, value_name = "EXPR", help_heading = LAYOUT)]
    helpers: Option<String>,
    /// Where pages go: first-touch, interleave[:NODES] or bind[:NODES]
    #[arg(long, value_name = "POLICY", help_heading = LAYOUT)]
    pub memory: Option<String>,
    /// Report where each rank's threads ran
    #[arg(long, help_heading = LAYOUT)]
    pub audit: bool,

    /// What to count: a name from `eaves list groups`, or a group's file; may be repeated
    #[arg(short, long = "group", value_name = "GROUP", help_heading = COUNTING)]
    pub groups: Vec<String>,
    /// An event to count: a name from `eaves list events`, r1c7 or cpu/event=0xc7,umask=1/
    #[arg(short, long = "event", value_name = "EVENT", help_heading = COUNTING)]
    pub events: Vec<String>,
    /// Report the regions that the program marks
    #[arg(short, long, help_heading = COUNTING)]
    pub markers: bool,
    /// Where counts come from: auto, pmu, exact, windows or os
    #[arg(long, help_heading = COUNTING)]
    pub source: Option<String>,
    /// Simulate the caches of this machine file, or of a bundled machine
    #[arg(long, value_name = "FILE|NAME", help_heading = COUNTING)]
    pub machine: Option<PathBuf>,
    /// Accepted only so that the error can say what to do instead.
    #[arg(long, hide = true)]
    pub replay: bool,
    /// Further options for each rank's `eaves stat`, split as a shell would: '--totals --skip-waiting'
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, help_heading = COUNTING)]
    pub stat_options: Vec<String>,

    /// Write one report of the job's hot loops, as `eaves report` does, in place of counts
    #[arg(long, conflicts_with_all = ["groups", "events", "source", "stat_options", "audit"], help_heading = REPORTING)]
    pub report: bool,
    /// Only sample where the time goes, and never instrument the program
    #[arg(long, requires = "report", help_heading = REPORTING)]
    pub times_only: bool,
    /// Leave out this much time at the start: 10s, 5min
    #[arg(long, value_name = "TIME", value_parser = time::<1>, requires = "report", help_heading = REPORTING)]
    pub delay: Option<Duration>,
    /// Record for this long; the job runs on
    #[arg(long, value_name = "TIME", value_parser = time::<1>, requires = "report", help_heading = REPORTING)]
    pub duration: Option<Duration>,

    /// The hosts, each with an optional limit on its ranks: a,b:4,n[01-08]
    #[arg(short = 'H', long, alias = "host", value_name = "LIST", help_heading = LAUNCHING)]
    pub hosts: Option<String>,
    /// A file of hosts, as for Open MPI, MPICH or PBS
    #[arg(short = 'f', long, alias = "machinefile", value_name = "FILE", conflicts_with = "hosts", help_heading = LAUNCHING)]
    pub hostfile: Option<PathBuf>,
    /// openmpi, mpich, intel, srun, or a launcher's file [default: that of the program's MPI]
    #[arg(long, value_name = "NAME", help_heading = LAUNCHING)]
    pub launcher: Option<String>,
    /// The launcher's own options, split as a shell would: '--mca btl self,tcp'
    #[arg(short = 'l', long, value_name = "WORDS", allow_hyphen_values = true, help_heading = LAUNCHING)]
    pub launcher_options: Vec<String>,
    /// Give every rank this variable; may be repeated
    #[arg(short = 'x', long = "env", value_name = "NAME[=VALUE]", help_heading = LAUNCHING)]
    pub variables: Vec<OsString>,
    /// The path of eaves on the hosts [default: the same as here]
    #[arg(long, value_name = "PATH", help_heading = LAUNCHING)]
    pub remote_eaves: Option<String>,
    /// The address of this host to which the ranks connect [default: any]
    #[arg(long, help_heading = LAUNCHING)]
    pub address: Option<String>,
    /// Give up if the launcher starts no further process for this long
    #[arg(long, value_name = "TIME", default_value = "120s", value_parser = time::<0>, help_heading = LAUNCHING)]
    pub start_timeout: Duration,
    /// How long programs get to end, after a signal or another rank's crash
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = time::<0>, help_heading = LAUNCHING)]
    pub grace: Duration,

    #[command(flatten)]
    pub output: JobOutputArgs,
}

fn up_to(max: u32) -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(max))
}

fn ranks(text: &str) -> Result<u32, ValueError> {
    let ranks = text.parse().ok().filter(|ranks| (1..=MAX_RANKS).contains(ranks));
    ranks.ok_or_else(|| match text {
        "p" => ValueError::new("write -n in place of -np"),
        _ => ValueError::new(format!("expected a number from 1 to {MAX_RANKS}")),
    })
}

impl Args {
    pub fn layout(&self) -> Layout {
        let per = [
            (Domain::Node, self.per_node),
            (Domain::Socket, self.per_socket),
            (Domain::Numa, self.per_numa),
            (Domain::Cache, self.per_cache),
        ];
        Layout {
            ranks: self.ranks,
            threads: self.threads,
            per: per
                .into_iter()
                .find_map(|(domain, ranks)| Some(PerDomain { domain, ranks: ranks? })),
            cpus: self.cpus.clone(),
            helpers: self.helpers.clone(),
            smt: self.smt,
            oversubscribe: self.oversubscribe,
        }
    }

    pub fn launching(&self) -> anyhow::Result<Launching> {
        let hosts = self.hosts.clone().map(Hosts::List).or(self.hostfile.clone().map(Hosts::File));
        Ok(Launching {
            hosts: hosts.unwrap_or_default(),
            launcher: self.launcher.clone(),
            launcher_options: split_words("--launcher-options", &self.launcher_options)?,
            variables: self.variables.clone(),
            remote_eaves: self.remote_eaves.clone(),
            address: self.address.clone(),
            start_timeout: self.start_timeout,
            grace: self.grace,
        })
    }

    /// Whether the job is counted, and not only placed.
    pub fn counts(&self) -> bool {
        let asks_stat = self.markers
            || self.report
            || !self.events.is_empty()
            || self.source.is_some()
            || self.machine.is_some()
            || !self.stat_options.is_empty();
        // The output of a dry run is the plan, so its form says nothing about the job.
        asks_stat || !self.groups.is_empty() || self.output.is_given() && !self.dry_run
    }
}
