//! The process that the launcher starts on the hosts. It connects to `eaves mpirun`, and then either
//! reports its host's topology or runs one rank.

use std::io::{ErrorKind, Write};

use anyhow::{Context, bail};
use eaves_launch::{LaunchError, Program};
use eaves_mpi::hosts::host_name;
use eaves_mpi::net::{Assignment, Connection, ToAgent, ToCoordinator};
use eaves_mpi::rank::has_pmi;
use eaves_result::audit::Audit;
use eaves_result::stat::RankIdentity;
use eaves_result::{Problem, Versioned};
use eaves_topo::Root;

use super::environment::Variable;
use super::plan::{Work, read_topology};
pub use super::request::AGENT_COMMAND as COMMAND;
use super::request::{OWN_FAILURE, ReportTask, Task};
use crate::placement::PlacementRequest;
use crate::stat::{self, ProgramHook, Sinks, StatResult};
use crate::{Warn, machine, pin, rank, report};

/// What the agent needs from the front end.
#[derive(Clone, Copy)]
pub struct Callbacks<'a> {
    /// Adjusts a program that is counted.
    pub hook: ProgramHook<'a>,
    /// Shows the audit of a rank that is only placed, because such a job has no merged result.
    pub show_audit: &'a dyn Fn(&Audit) -> anyhow::Result<()>,
    pub warn: Warn<'a>,
}

/// Returns the exit status for the launcher. It changes the environment, so the caller must have no
/// other threads.
pub fn run(callbacks: Callbacks) -> anyhow::Result<u8> {
    rank::outlive_job(|| {
        let connection = Connection::connect()?;
        connection.send(
            &ToCoordinator::Hello { rank: rank::current().cloned(), has_pmi: has_pmi() },
            &[],
        )?;
        match connection.receive() {
            Ok((ToAgent::Survey(expressions), _)) => {
                let answer = match read_topology(&Root::live(), &expressions) {
                    Ok(topology) => ToCoordinator::Topology(topology),
                    Err(error) => ToCoordinator::SurveyFailed(format!("{error:#}")),
                };
                connection.send(&answer, &[])?;
                // The answer shows that the topology has arrived, so the launcher may end.
                let _ = connection.receive();
                Ok(0)
            }
            Ok((ToAgent::Run(assignment), work)) => {
                run_rank(&connection, &assignment, &work, callbacks)
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => bail!(other_build(error)),
            // `eaves mpirun` has cancelled the job, and says why.
            _ => Ok(OWN_FAILURE),
        }
    })
}

/// Two builds can have the same version number and still differ in their messages.
fn other_build(error: impl std::fmt::Display) -> Problem {
    Problem::new(
        format!(
            "the eaves on {} is not the build that started the job, and cannot read its request ({error})",
            host_name()
        ),
        "install the same eaves on every host",
    )
}

/// How a rank's task ended.
struct Completed {
    status: u8,
    /// The JSON document. It is empty if the rank has no result.
    report: Vec<u8>,
}

fn run_rank(
    connection: &Connection,
    assignment: &Assignment,
    work: &[u8],
    callbacks: Callbacks,
) -> anyhow::Result<u8> {
    let work = serde_json::from_slice::<Work>(work).map_err(other_build);
    work.iter().for_each(|work| set_variables(&work.variables));
    rank::assign(assignment);
    let forwarder = connection.forward_signals()?;
    let outcome = (work.map_err(anyhow::Error::from))
        .and_then(|work| run_task(connection, work.task, assignment, callbacks));
    let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
    let Completed { status, report } = outcome.unwrap_or_else(|error| Completed {
        status: error.downcast_ref().map_or(OWN_FAILURE, LaunchError::status),
        report: Vec::new(),
    });
    let was_sent =
        connection.send(&ToCoordinator::Done { status, error: error.clone() }, &report).is_ok();
    if !(was_sent && forwarder.join().unwrap_or(false)) {
        error.iter().for_each(|error| (callbacks.warn)(error));
        if !report.is_empty() {
            save_locally(&report, callbacks.warn)?;
        }
    }
    Ok(status)
}

/// Sets them in this process, because the placement reads them too.
fn set_variables(variables: &[Variable]) {
    for Variable { name, value } in variables {
        // SAFETY: The only other threads are attempts to connect. They only make system calls on
        // numeric addresses, and never read the environment.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
}

fn run_task(
    connection: &Connection,
    task: Task,
    assignment: &Assignment,
    callbacks: Callbacks,
) -> anyhow::Result<Completed> {
    let own = &assignment.placement;
    let assigned = |placement: PlacementRequest| PlacementRequest {
        cpus: Some(rank::list(&own.cpus)),
        helpers: placement.helpers.or((!own.helpers.is_empty()).then(|| rank::list(&own.helpers))),
        ..placement
    };
    match task {
        Task::Stat(mut request) => {
            request.placement = assigned(request.placement);
            count(connection, *request, callbacks)
        }
        Task::Report(mut task) => {
            task.placement = assigned(task.placement);
            profile(*task, callbacks)
        }
        Task::Pin { command, placement } => {
            let plan = assigned(placement).plan(callbacks.warn)?.context("the rank has no CPUs")?;
            let outcome =
                pin::run(pin::Request { command, plan, env: Vec::new() }, callbacks.warn)?;
            let shown = outcome.audit.as_ref().map_or(Ok(()), callbacks.show_audit);
            outcome.late_warnings.iter().for_each(|warning| (callbacks.warn)(warning));
            shown.map(|()| Completed { status: outcome.status, report: Vec::new() })
        }
    }
}

fn count(
    connection: &Connection,
    request: stat::Request,
    callbacks: Callbacks,
) -> anyhow::Result<Completed> {
    let Callbacks { hook, warn, .. } = callbacks;
    let mut send_interim = |so_far: StatResult| {
        let sent = report(&so_far).and_then(|report| {
            connection.send(&ToCoordinator::Interim, &report).context("lost `eaves mpirun`")
        });
        sent.inspect_err(|error| warn(&format!("the result so far is no longer saved: {error:#}")))
            .is_ok()
    };
    let sinks = Sinks { interval: None, interim: Some(&mut send_interim) };
    let result = stat::prepare(request, hook, warn)?.run(sinks)?;
    Ok(Completed { status: result.status(), report: report(&result)? })
}

fn profile(task: ReportTask, Callbacks { hook, warn, .. }: Callbacks) -> anyhow::Result<Completed> {
    let subject = report::Subject::Program {
        pinning: task.placement.plan(warn)?,
        program: Program::find(&task.command)?,
        command: task.command.iter().map(|word| word.to_string_lossy().into()).collect(),
    };
    let request = report::Request {
        subject,
        method: task.method,
        machine: task.machine.as_ref().map(stat::Machine::file).transpose()?,
        caches: task.machine.as_ref().map(stat::Machine::caches).transpose()?,
        with_source: true,
    };
    let hooks = report::Hooks {
        host_machine: &|_| machine::of_rank(),
        raised_machine: &|_| Ok(None),
        prepare: &|program, plan| hook(program, std::slice::from_ref(plan)),
        progress: warn,
    };
    let outcome = report::run(request, hooks)?;
    Ok(Completed { status: outcome.status, report: report(&outcome.document)? })
}

/// The same JSON that `eaves stat` or `eaves report` writes under a launcher.
fn report(result: &impl serde::Serialize) -> anyhow::Result<Vec<u8>> {
    #[derive(serde::Serialize)]
    struct Ranked<T> {
        rank: Option<RankIdentity>,
        #[serde(flatten)]
        result: T,
    }
    let ranked = Ranked { rank: rank::current().map(rank::identity), result };
    let mut report = serde_json::to_vec_pretty(&Versioned::new(&ranked))?;
    report.push(b'\n');
    Ok(report)
}

/// Leaves the result in a file for `eaves merge`. If no file can be written, the error holds it.
fn save_locally(report: &[u8], warn: Warn) -> anyhow::Result<()> {
    let name = format!("rank{}.json", rank::current().map_or(0, |rank| rank.rank));
    let fill = |file: &mut dyn Write| file.write_all(report);
    let Some(path) = eaves_output::save_copy(Some(".".as_ref()), name.as_ref(), &fill) else {
        bail!(
            "lost the connection to `eaves mpirun`, and cannot save this rank's result in any directory, so here it is:\n{}",
            String::from_utf8_lossy(report).trim_end()
        );
    };
    warn(&format!("lost the connection to `eaves mpirun`, so the result is in {}", path.display()));
    Ok(())
}
