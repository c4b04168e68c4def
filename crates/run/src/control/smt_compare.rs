//! `eaves smt compare`: finds out whether a program gains from SMT, by running it in several placements.

use std::ffi::OsString;

use anyhow::bail;
use eaves_control::Unavailable;
use eaves_control::smt::{self, Comparison, CpiEvents, Placement, Run};
use eaves_pmu::{Counters, Hardware};
use eaves_result::Problem;
use eaves_result::statistics::run_order;
use eaves_topo::{IdSet, Machine, Root};
use schemars::JsonSchema;
use serde::Serialize;

use crate::series::{Observer, OnRun, Series};

/// What to compare.
pub struct Request {
    pub command: Vec<OsString>,
    /// The CPUs to use, or `None` for all that are allowed.
    pub cpus: Option<IdSet>,
    /// The CPUs of each core, where the kernel does not know them. If any are given, they replace `cpus`.
    pub siblings: Vec<IdSet>,
    /// Whether to run one copy of a serial program on each CPU.
    pub copies: bool,
    /// The number of runs in each placement, after one warm-up run.
    pub repeat: usize,
}

/// The throughput of a program with and without SMT.
#[derive(Serialize, JsonSchema)]
pub struct SmtReport {
    pub command: Vec<String>,
    /// Whether each CPU ran a copy of a serial program.
    pub copies: bool,
    #[serde(flatten)]
    pub comparison: Comparison,
    pub unavailable: Unavailable,
    pub warnings: Vec<String>,
}

/// How the comparison ended. `status` is the exit status that ended the series early, or 0.
pub enum Outcome {
    Compared {
        report: SmtReport,
        status: u8,
    },
    /// Too few rounds were finished for a comparison.
    Incomplete {
        problem: Problem,
        warnings: Vec<String>,
        status: u8,
    },
}

/// Counts the cycles and instructions of one run's processes.
struct CpiObserver<'a> {
    events: Result<&'a CpiEvents, &'a Problem>,
    counters: Result<Vec<Counters>, Problem>,
}

impl Observer for CpiObserver<'_> {
    fn begin(&mut self, pids: &[u32]) {
        let attach = |events: &CpiEvents| pids.iter().map(|&pid| events.attach(pid)).collect();
        self.counters = self.events.map_err(Clone::clone).and_then(attach);
    }
}

impl CpiObserver<'_> {
    fn counts(self) -> Result<smt::Counts, Problem> {
        self.events.map_err(Clone::clone)?.read(&self.counters?)
    }
}

fn placements(request: &Request) -> anyhow::Result<Vec<Placement>> {
    let machine = Machine::read(&Root::live())?;
    let allowed = &machine.limits.allowed;
    let named: Vec<Vec<u32>> = request.siblings.iter().map(|core| core.iter().collect()).collect();
    let distinct: IdSet = named.concat().into_iter().collect();
    if distinct.len() < named.concat().len()
        || !distinct.is_subset(allowed)
        || named.iter().any(Vec::is_empty)
    {
        bail!("--siblings must name CPUs from {allowed}, each at most once");
    }
    if let Some(lone) = named.first().filter(|_| named.iter().all(|core| core.len() == 1)) {
        bail!(Problem::new(
            format!("--siblings names only CPU {} for a core", lone[0]),
            "give the two or more different CPUs that share it, such as 0,1",
        ));
    }
    let cores = if named.is_empty() {
        machine.cores_in(request.cpus.as_ref().unwrap_or(allowed))
    } else {
        named
    };
    let remedy = match smt::control(&Root::live()).as_deref() {
        Some("off") => "run it inside `eaves smt on -- eaves smt compare …`",
        Some("on") => "allow whole cores, in -C and in the job's cpuset",
        _ => "if `eaves bench smt` finds hidden siblings, name them with --siblings",
    };
    Ok(smt::placements(&cores).ok_or(Problem::new(
        "no two of these CPUs are known to share a core, so there is nothing to compare",
        remedy,
    ))?)
}

/// Runs the program once to warm up, and then in interleaved rounds of each placement.
pub fn compare(request: &Request, on_run: OnRun<'_>) -> anyhow::Result<Outcome> {
    let mut series = Series::new(&request.command, on_run)?;
    let placements = placements(request)?;
    if !request.siblings.is_empty() {
        series
            .warnings
            .push("the verdict holds only if the CPUs of --siblings do share their cores".into());
    }
    let events = CpiEvents::new(&Hardware::live()?);
    let (mut runs, mut unavailable) = (vec![Vec::new(); placements.len()], Unavailable::default());
    // The first run only warms up the page cache for the others.
    let order: Vec<usize> =
        [0].into_iter().chain(run_order(placements.len(), request.repeat)).collect();
    for (number, &index) in order.iter().enumerate() {
        let Placement { name, cpus, .. } = &placements[index];
        let copies: Vec<&[u32]> =
            cpus.chunks(if request.copies { 1 } else { cpus.len() }).collect();
        let mut observer = CpiObserver { events: events.as_ref(), counters: Ok(Vec::new()) };
        let label = format!("run {} of {} ({name})", number + 1, order.len());
        let Some(times) = series.run(&label, &copies, &mut observer)? else { break };
        let run = Run {
            seconds: times.seconds,
            cpu_seconds: times.cpu_seconds,
            copies: copies.len(),
            counts: unavailable.ok_or_add("CPI", observer.counts()),
        };
        runs[index].extend((number > 0).then_some(run));
    }

    let (command, status) = (series.command_text(), series.stop_status.unwrap_or(0));
    let warnings = series.warnings;
    Ok(match Comparison::new(&placements, &runs) {
        Ok(comparison) => {
            let report =
                SmtReport { command, copies: request.copies, comparison, unavailable, warnings };
            Outcome::Compared { report, status }
        }
        Err(problem) => Outcome::Incomplete { problem, warnings, status },
    })
}
