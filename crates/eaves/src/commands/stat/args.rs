//! The options of `eaves stat`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use eaves_count::{Source, Watched};

use crate::arguments::time;
use crate::output::OutputArgs;
use eaves_options::PlacementArgs;
use eaves_options::SimulationArgs;

#[derive(clap::Args)]
#[command(
    override_usage = "eaves stat [OPTIONS] -- <CMD>...\n       eaves stat [OPTIONS] <-S <TIME>|--per-cpu|--pid <PID>|--cgroup <DIR>>",
    after_help = "The status is the program's: 128 + n after signal n, 127 if it is not found, and 126 if it\n\
        cannot be run. It is 125 if eaves fails.\n\n\
        Examples:\n  eaves stat -C 0-1 -g FLOPS_DP -m -- ./app\n  eaves stat -g FLOPS_DP -t 100ms --plot -- ./app\n  eaves stat -g CPI -e L2_RQSTS:MISS -S 10s",
    group = clap::ArgGroup::new("watched").conflicts_with_all(["markers", "replay", "separate", "totals"]),
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required_unless_present_any = ["duration", "watched"], trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
    /// What to count: a name from `eaves list groups`, or a group's file; may be repeated
    #[arg(short, long = "group", value_name = "GROUP")]
    pub groups: Vec<String>,
    /// An event to count: a name from `eaves list events`, r1c7 or cpu/event=0xc7,umask=1/
    #[arg(short, long = "event", value_name = "EVENT")]
    pub events: Vec<String>,
    /// Report the regions that the program marks
    #[arg(short, long)]
    pub markers: bool,
    /// Where counts come from
    #[arg(long, value_enum, default_value_t = SourceArg::Auto, ignore_case = true)]
    source: SourceArg,
    /// Let hardware events count in the kernel too
    #[arg(long)]
    pub kernel: bool,
    /// Run twice: natively for true times and rates, then instrumented for counts
    #[arg(long)]
    pub replay: bool,
    /// Run once for each group, so that they need not take turns on the counters
    #[arg(long)]
    pub separate: bool,
    /// Count the program as a whole, as `perf stat` does, and load nothing into it to see threads
    #[arg(long, conflicts_with = "markers")]
    pub totals: bool,
    /// List every thread or CPU, also where there are too many for a column each
    #[arg(long, conflicts_with = "totals")]
    pub per_thread: bool,
    /// Save the result so far to the JSON file after this long, and now and then from there on, in
    /// case eaves is killed [default: 30s under an MPI launcher, else never]
    #[arg(long, value_name = "TIME", value_parser = time::<1>, conflicts_with_all = ["replay", "separate", "period", "watched", "duration"])]
    pub save_after: Option<Duration>,

    /// Count whatever runs on each CPU of -C, or on all
    #[arg(long, group = "watched", help_heading = WATCHING)]
    per_cpu: bool,
    /// Count a running process, with the threads and processes that it starts from now on
    #[arg(short, long, group = "watched", conflicts_with = "cpus", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()), help_heading = WATCHING)]
    pid: Option<u32>,
    /// Count a cgroup: a directory, or a name from /proc/PID/cgroup
    #[arg(long, group = "watched", value_name = "DIR", help_heading = WATCHING)]
    cgroup: Option<PathBuf>,
    /// Count for this long with no program, per CPU unless --pid or --cgroup is given: 10s, 5min
    #[arg(short = 'S', long, value_name = "TIME", value_parser = time::<1>, conflicts_with_all = ["command", "markers", "replay", "separate", "totals"], help_heading = WATCHING)]
    pub duration: Option<Duration>,

    #[command(flatten)]
    pub timeline: TimelineArgs,
    #[command(flatten)]
    pub placement: PlacementArgs,
    #[command(flatten)]
    pub simulation: SimulationArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

const WATCHING: &str = "Counting what is already running";

#[derive(clap::Args)]
#[command(next_help_heading = "Timeline")]
pub struct TimelineArgs {
    /// Also report every interval of this length as it ends: 100ms, 1s
    #[arg(short = 't', long = "interval", value_name = "TIME", value_parser = time::<1>, conflicts_with_all = ["replay", "separate"])]
    pub period: Option<Duration>,
    /// Draw the intervals as a live plot: of these figures, or of the first rate
    #[arg(long, value_name = "FIGURE", num_args = 0..=1, require_equals = true, value_delimiter = ',', requires = "period", conflicts_with_all = ["json", "csv"])]
    pub plot: Option<Vec<String>>,
    /// Keep the latest figures in this file, for the textfile collector of Prometheus's node exporter
    #[arg(long, value_name = "FILE", requires = "period")]
    pub prometheus: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SourceArg {
    /// Hardware counters where they have the quantity, else instrumentation
    Auto,
    /// Hardware counters, and never instrumentation
    Pmu,
    /// Instrumentation, which needs no counters
    Exact,
    /// Only what the kernel counts
    Os,
}

impl Args {
    pub fn source(&self) -> Option<Source> {
        match self.source {
            SourceArg::Auto => None,
            SourceArg::Pmu => Some(Source::Pmu),
            SourceArg::Exact => Some(Source::Exact),
            SourceArg::Os => Some(Source::Os),
        }
    }

    pub fn watched(&self) -> Option<Watched> {
        let cpus = (self.per_cpu || self.duration.is_some()).then_some(Watched::Cpus);
        self.pid.map(Watched::Process).or(self.cgroup.clone().map(Watched::Cgroup)).or(cpus)
    }
}
