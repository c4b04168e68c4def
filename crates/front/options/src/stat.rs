//! The options of `eaves stat` that say what to count. `EAVES_LIKWID_STAT` and the ranks of
//! `eaves mpirun` take them too.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use eaves_count::{Estimating, Group, Library, Source, Watched};
use eaves_run::stat::Request;

use crate::placement::PlacementArgs;
use crate::simulation::CacheArgs;
use crate::values::{group_names, time};

const WATCHING: &str = "Counting what is already running";

#[derive(Args)]
#[command(group = clap::ArgGroup::new("watched").conflicts_with_all(["markers", "replay", "separate", "totals"]))]
pub struct StatArgs {
    /// What to count: a name from `eaves list groups`, or a group's file; may be repeated
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// An event to count: a name from `eaves list events`, r1c7 or cpu/event=0xc7,umask=1/
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Report the regions that the program marks
    #[arg(short, long)]
    markers: bool,
    /// Where counts come from
    #[arg(long, value_enum, default_value_t = SourceArg::Auto, ignore_case = true)]
    source: SourceArg,
    /// Let hardware events count in the kernel too
    #[arg(long)]
    kernel: bool,
    /// Run twice: natively for true times and rates, then instrumented for counts
    #[arg(long)]
    replay: bool,
    /// Run once for each group, so that the counters need not be multiplexed
    #[arg(long)]
    separate: bool,
    /// Count the program as a whole, as `perf stat` does, without the preloaded library that tracks threads
    #[arg(long, conflicts_with = "markers")]
    totals: bool,
    /// List every thread or CPU, even if there are too many to give each a column
    #[arg(long, conflicts_with = "totals")]
    pub per_thread: bool,
    /// Save the result so far to the JSON file after this long, and then at growing intervals, in
    /// case eaves is killed [default: 30s under an MPI launcher, else never]
    #[arg(long, value_name = "TIME", value_parser = time::<1>, conflicts_with_all = ["replay", "separate", "period", "watched", "duration"])]
    save_after: Option<Duration>,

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
    #[arg(short = 'S', long, value_name = "TIME", value_parser = time::<1>, conflicts_with_all = ["markers", "replay", "separate", "totals"], help_heading = WATCHING)]
    duration: Option<Duration>,

    /// Also report every interval of this length as it ends: 100ms, 1s
    #[arg(short = 't', long = "interval", value_name = "TIME", value_parser = time::<1>, conflicts_with_all = ["replay", "separate"], help_heading = "Timeline")]
    period: Option<Duration>,
    /// Keep the latest figures in this file, for the textfile collector of Prometheus's node exporter
    #[arg(long, value_name = "FILE", requires = "period", help_heading = "Timeline")]
    pub prometheus: Option<PathBuf>,

    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    caches: CacheArgs,
    /// Leave spin loops and the OpenMP runtime uncounted, so that counts repeat from run to run
    #[arg(long, help_heading = "Instrumentation")]
    skip_waiting: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SourceArg {
    /// Hardware counters where they have the quantity, else windows for traffic and exact for the rest
    Auto,
    /// Hardware counters, and never instrumentation
    Pmu,
    /// Instrumentation of the whole run, which needs no counters
    Exact,
    /// Estimates from short instrumented windows, with true times and rates
    Windows,
    /// Only what the kernel counts
    Os,
}

impl StatArgs {
    /// Parses options that are not on the command line. The words include no program.
    pub fn parse_words(
        words: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    ) -> Result<Self, clap::Error> {
        let command = Self::augment_args(clap::Command::new("eaves stat").no_binary_name(true));
        Self::from_arg_matches(&command.try_get_matches_from(words)?)
    }

    /// Loads the groups, and returns the request to count this program with these options.
    pub fn request(&self, command: Vec<OsString>) -> anyhow::Result<Request> {
        Ok(Request {
            command,
            environment: BTreeMap::new(),
            groups: self.load_groups()?,
            source: self.source(),
            markers: self.markers,
            with_kernel: self.kernel,
            replay: self.replay,
            estimate: Estimating::Traffic,
            separate: self.separate,
            totals_only: self.totals,
            watched: self.watched(),
            duration: self.duration,
            interval: self.period,
            save_after: self.save_after,
            placement: self.placement.request(),
            machine: self.caches.machine(),
            skip_waiting: self.skip_waiting,
        })
    }

    fn load_groups(&self) -> anyhow::Result<Vec<Group>> {
        let library = Library::new(&Library::directories());
        let named = group_names(&self.groups).map(|name| library.load(name));
        let events = (!self.events.is_empty()).then(|| Group::of_events(&self.events));
        Ok(named.chain(events).collect::<Result<_, _>>()?)
    }

    fn source(&self) -> Option<Source> {
        match self.source {
            SourceArg::Auto => None,
            SourceArg::Pmu => Some(Source::Pmu),
            SourceArg::Exact => Some(Source::Exact),
            SourceArg::Windows => Some(Source::Windows),
            SourceArg::Os => Some(Source::Os),
        }
    }

    fn watched(&self) -> Option<Watched> {
        let process = self.pid.map(|pid| Watched::Process { pid });
        let cgroup = self.cgroup.clone().map(|path| Watched::Cgroup { path });
        process.or(cgroup).or((self.per_cpu || self.duration.is_some()).then_some(Watched::Cpus))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_without_a_program_give_a_request() {
        let args = StatArgs::parse_words("--kernel -e r1c7 -C 0 -S 1s".split(' ')).unwrap();
        let request = args.request(Vec::new()).unwrap();
        assert!(request.with_kernel && request.groups[0].name == "EVENTS");
        assert_eq!(request.placement.cpus.as_deref(), Some("0"));
        assert_eq!(request.watched, Some(Watched::Cpus));
        assert!(StatArgs::parse_words(["--per-cpu", "-m"]).is_err());
    }
}
