//! Settles everything before a job starts: its hosts, its launcher, and the CPUs of each rank.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use eaves_launch::Program;
use eaves_mpi::hosts::{self, Host, host_name};
use eaves_mpi::launcher::{HostProcesses, Invocation, Kind, Launcher, indirect_mpi};
use eaves_mpi::layout::{self, Expressions, HostLayout, HostTopology};
use eaves_mpi::net::Coordinator;
use eaves_mpi::{survey, variable};
use eaves_result::Problem;
use eaves_text::counted;
use eaves_topo::{Machine, Root};
use serde::{Deserialize, Serialize};

use super::environment::{self, Variable};
use super::request::{AGENT_COMMAND, Hosts, Launching, Request, Task};
use crate::{Warn, rank};

/// How many words of a command are searched for the program behind a wrapper.
const MAX_WRAPPER_WORDS: usize = 64;

/// A job that is ready to start.
pub struct Plan {
    pub(super) work: Work,
    pub(super) hosts: Vec<HostLayout>,
    pub(super) has_local_ranks: bool,
    pub(super) launcher: Kind,
    pub(super) invocation: Invocation,
    pub(super) coordinator: Coordinator,
    /// Whether the ranks must show that the launcher gave them PMI.
    pub(super) needs_pmi: bool,
    pub(super) grace: Duration,
}

/// What is sent to every rank, in addition to its own CPUs.
#[derive(Serialize, Deserialize)]
pub(super) struct Work {
    pub task: Task,
    pub variables: Vec<Variable>,
}

/// Finds every mistake that can be found before the program starts. With several hosts, it has the
/// launcher start eaves once on each, to read their topologies.
pub fn plan(request: Request, warn: Warn) -> anyhow::Result<Plan> {
    plan_for(request, Purpose::Run, warn)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose<'a> {
    Run,
    /// The program and the launcher need not exist. Saved topologies may stand for the hosts.
    DryRun {
        topologies: &'a [PathBuf],
    },
}

pub(super) fn plan_for(request: Request, purpose: Purpose, warn: Warn) -> anyhow::Result<Plan> {
    ensure!(
        rank::among_several().is_none(),
        Problem::new(
            "a launcher has started eaves as one of several ranks, and each would start a job",
            "run `eaves mpirun` by itself, or have the launcher start `eaves stat` or `eaves pin`"
        )
    );
    let Request { task, layout, launching } = request;
    let (wanted, expressions) = (layout.resolved()?, layout.expressions());
    let variables = environment::changes(&launching.variables, layout.threads, warn)?;
    let work = Work { task: task.portable()?, variables };

    let hosts = choose_hosts(&launching.hosts)?;
    let is_local = hosts.iter().all(Host::is_local);
    // Other hosts may have a program that this one lacks.
    if is_local && purpose == Purpose::Run {
        Program::find(work.task.command())?;
    }
    let library = mpi_library(work.task.command(), &launching);
    let launcher = choose_launcher(&launching, library, purpose, warn)?;
    let agent = agent_command(&launching)?;
    let invocation = |processes: Vec<HostProcesses>| {
        launcher.invocation(&processes, &agent, layout.oversubscribe, &variable)
    };
    let coordinator = Coordinator {
        is_local,
        address: launching.address,
        start_timeout: launching.start_timeout,
    };

    layout::check_allocation(&wanted, &hosts)?;
    let topologies = match (purpose, &hosts[..]) {
        (Purpose::DryRun { topologies }, _) if !topologies.is_empty() => {
            saved_topologies(topologies, hosts.len(), &expressions)?
        }
        // A launcher's processes on this host inherit the CPUs of eaves, unless Slurm starts them.
        (_, [host])
            if is_local && host.allocated_cpus.is_none() && launcher.kind != Kind::Slurm =>
        {
            vec![read_topology(&Root::live(), &expressions)?]
        }
        _ => {
            let one_each = invocation(
                hosts.iter().map(|host| HostProcesses { host: &host.name, count: 1 }).collect(),
            );
            survey::survey(&coordinator, &one_each, &hosts, &expressions)?
        }
    };
    let has_local_ranks = hosts.iter().any(Host::is_local);
    let hosts = layout::lay_out(&wanted, &hosts, &topologies)?;
    let processes =
        hosts.iter().map(|host| HostProcesses { host: &host.name, count: host.ranks.len() });
    Ok(Plan {
        work,
        invocation: invocation(processes.collect()),
        hosts,
        has_local_ranks,
        launcher: launcher.kind,
        coordinator,
        needs_pmi: launcher.may_lack_pmi(library),
        grace: launching.grace,
    })
}

fn choose_hosts(hosts: &Hosts) -> anyhow::Result<Vec<Host>> {
    let named = match hosts {
        Hosts::Allocated => None,
        Hosts::List(list) => Some(hosts::parse("--hosts", list)?),
        Hosts::File(path) => Some(hosts::read(path)?),
    };
    Ok(hosts::choose(named, &variable)?)
}

/// The MPI library that the program uses, if it can be found.
fn mpi_library(command: &[OsString], launching: &Launching) -> Option<Kind> {
    let linked_by = |words: &[OsString]| Kind::of_program(&Program::find(words).ok()?);
    // The program may follow a wrapper, as in `env A=1 ./app` or `numactl -l ./app`.
    let behind_wrapper = || command.chunks(1).skip(1).take(MAX_WRAPPER_WORDS).find_map(linked_by);
    // A script may name a program that it does not run, so this never overrules the user's launcher.
    let behind_script = || launching.launcher.is_none().then(|| indirect_mpi(command))?;
    linked_by(command).or_else(behind_wrapper).or_else(behind_script)
}

fn choose_launcher(
    launching: &Launching,
    library: Option<Kind>,
    purpose: Purpose,
    warn: Warn,
) -> anyhow::Result<Launcher> {
    let in_slurm = variable("SLURM_JOB_NODELIST").is_some();
    let launcher = match &launching.launcher {
        Some(word) => Launcher::chosen(word, library, purpose == Purpose::Run)?,
        None => Launcher::detect(library, in_slurm)?,
    };
    let is_a_guess = launching.launcher.is_none() && library.is_none() && purpose == Purpose::Run;
    if let Some(other) = is_a_guess.then(|| launcher.incompatible_mpi()).flatten() {
        warn(&format!(
            "eaves cannot see which MPI the program uses, and assumes {}; if it is {}, each rank runs alone, so add --launcher",
            launcher.kind.name(),
            other.name()
        ));
    }
    let launcher = launcher.with_options(launching.launcher_options.clone())?;
    ensure!(
        launcher.kind != Kind::Slurm || in_slurm || !matches!(launching.hosts, Hosts::Allocated),
        Problem::new(
            "srun needs an allocation, and this shell is in none",
            "run eaves under salloc or sbatch"
        )
    );
    Ok(launcher)
}

/// The command that the launcher starts for each rank.
fn agent_command(launching: &Launching) -> anyhow::Result<[String; 2]> {
    let eaves = match &launching.remote_eaves {
        Some(path) => path.clone(),
        None => {
            std::env::current_exe().context("cannot find eaves's own file")?.display().to_string()
        }
    };
    Ok([eaves, AGENT_COMMAND.into()])
}

pub(super) fn read_topology(
    root: &Root,
    expressions: &Expressions,
) -> anyhow::Result<HostTopology> {
    Ok(HostTopology::new(host_name(), &Machine::read(root)?, expressions)?)
}

/// Returns one topology for each of `hosts`, from one file for all or from one file each.
fn saved_topologies(
    paths: &[PathBuf],
    hosts: usize,
    expressions: &Expressions,
) -> anyhow::Result<Vec<HostTopology>> {
    ensure!(
        paths.len() == 1 || paths.len() == hosts,
        Problem::new(
            format!("there are {} topologies for {}", paths.len(), counted(hosts, "host")),
            "give one --root for all, or one for each"
        )
    );
    let read = |path: &PathBuf| {
        read_topology(&Root::open(path)?, expressions)
            .with_context(|| format!("on {}", path.display()))
    };
    let saved: Vec<HostTopology> = paths.iter().map(read).collect::<anyhow::Result<_>>()?;
    Ok(saved.into_iter().cycle().take(hosts).collect())
}
