//! Supervises one job, from the launcher's start to the last rank's report.
//!
//! No program starts until every rank has connected from a host that has CPUs for it. A launcher
//! kills the job as soon as one rank fails, so a failed rank is kept waiting while the others report.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use eaves_result::Problem;
use eaves_text::counted;
use nix::sys::signal::Signal;

use crate::launcher::Invocation;
use crate::layout::{HostLayout, RankPlacement};
use crate::net::{Assignment, Coordinator, Event, Peer, Session, ToAgent, ToCoordinator};
use crate::rank::Rank;

/// How long the other ranks get to end by themselves after one has failed.
const HOLD_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for reports once the programs have been killed.
const REPORT_TIMEOUT: Duration = Duration::from_secs(15);
/// From this status on, eaves itself failed, the program could not start, or a signal ended it.
const FIRST_FATAL_STATUS: u8 = 125;
/// The statuses after SIGKILL and SIGTERM.
const STOPPED_STATUSES: [u8; 2] = [137, 143];

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error("{}", Problem::new(format!("{reason}, so the program was not started"), "see the launcher's message if it gave one, and check the options passed to it"))]
    NotStarted { reason: String },
    #[error(
        "{}",
        Problem::new(
            "srun gave the ranks no PMI, so each would run alone as rank 0",
            "add -l --mpi=pmix for Open MPI, or -l --mpi=pmi2 for MPICH; -l --mpi=none starts them anyway"
        )
    )]
    NoPmi,
}

/// Everything that is needed to start a job.
pub struct JobSpec<'a> {
    pub coordinator: &'a Coordinator,
    pub invocation: &'a Invocation,
    pub hosts: &'a [HostLayout],
    /// What every rank is to do, in a form that only the caller and its agents understand.
    pub work: &'a [u8],
    /// Whether to refuse ranks to which the launcher gave no PMI.
    pub needs_pmi: bool,
    /// The time between asking the programs to stop and killing them.
    pub grace: Duration,
}

/// How a job and each of its ranks ended.
#[derive(Debug)]
pub struct JobOutcome {
    /// The status of the first rank to fail, or else the launcher's.
    pub status: u8,
    /// The ranks in order.
    pub ranks: Vec<RankOutcome>,
    /// Why eaves stopped ranks that were still running.
    pub stopped: Option<String>,
    /// The first rank to fail, or else the first to end, unless the whole job got a signal earlier.
    pub first_to_end: Option<u32>,
}

#[derive(Debug)]
pub struct RankOutcome {
    pub rank: Rank,
    /// The rank's exit status, or `None` if it never reported.
    pub status: Option<u8>,
    /// The message of a failure of eaves itself on that rank.
    pub error: Option<String>,
    peer: Peer,
}

impl JobSpec<'_> {
    /// `on_report` gets each report as it comes, with the rank's status if it is the final one.
    pub fn run(
        &self,
        mut on_report: impl FnMut(&Rank, Option<u8>, &[u8]),
    ) -> Result<FinishedJob, JobError> {
        let size = self.hosts.iter().map(|host| host.ranks.len()).sum();
        let mut session = self.coordinator.launch(self.invocation, size, Stdio::inherit())?;
        let ranks =
            wait_for_ranks(self.coordinator, &mut session, size, self.needs_pmi && size > 1)?;
        for (outcome, (host, placement)) in ranks.iter().zip(self.placements(&ranks)?) {
            let host_cpus = host.ranks.iter().flat_map(|rank| &rank.cpus).copied().collect();
            let assignment = Assignment { placement: placement.clone(), host_cpus };
            session.send_with(outcome.peer, &ToAgent::Run(assignment), self.work)?;
        }
        let running =
            ranks.iter().enumerate().map(|(index, outcome)| (outcome.peer, index)).collect();
        let ended = JobOutcome { status: 0, ranks, stopped: None, first_to_end: None };
        let mut supervisor = Supervisor {
            session,
            ended,
            running,
            held: Vec::new(),
            launcher_ended: false,
            was_signalled: false,
            gave_up: false,
            phase: Phase::Running,
            deadline: None,
            grace: self.grace,
        };
        while !supervisor.running.is_empty() {
            supervisor.step(&mut on_report)?;
        }
        Ok(FinishedJob { supervisor })
    }

    /// Gives each host's placements, in order, to the ranks that the launcher put there.
    fn placements(
        &self,
        ranks: &[RankOutcome],
    ) -> Result<Vec<(&HostLayout, &RankPlacement)>, JobError> {
        let mut free: HashMap<&str, _> = self
            .hosts
            .iter()
            .map(|host| (host.own_name.as_str(), std::iter::repeat(host).zip(&host.ranks)))
            .collect();
        let placement = |outcome: &RankOutcome| {
            let Rank { rank, host, .. } = &outcome.rank;
            free.get_mut(host.as_str()).and_then(Iterator::next).ok_or_else(|| {
                JobError::NotStarted {
                    reason: format!(
                        "the launcher put rank {rank} on {host}, which has no CPUs left for it"
                    ),
                }
            })
        };
        ranks.iter().map(placement).collect()
    }
}

/// A job whose ranks have all reported or gone. While this lives, signals cannot end eaves, and the
/// ranks that failed still wait, so that they can save their own results if eaves is killed.
pub struct FinishedJob {
    supervisor: Supervisor,
}

impl FinishedJob {
    /// A status of 0 may still be replaced by the launcher's.
    pub fn ended(&self) -> &JobOutcome {
        &self.supervisor.ended
    }

    /// Whether a signal has hit the job, so that a kill may follow at any moment.
    pub fn is_urgent(&self) -> bool {
        let by_sigterm = Some(128 + Signal::SIGTERM as u8);
        self.supervisor.was_signalled
            || self.ended().ranks.iter().all(|rank| rank.status == by_sigterm)
    }

    /// Lets the waiting ranks exit, and returns the job's status.
    pub fn wait_for_launcher(&mut self) -> std::io::Result<u8> {
        let is_urgent = self.is_urgent();
        let supervisor = &mut self.supervisor;
        supervisor.release()?;
        // Hydra waits for ever for a proxy that the scheduler has killed.
        let has_lost_one = supervisor.ended.ranks.iter().any(|rank| rank.status.is_none());
        if is_urgent || has_lost_one || supervisor.phase >= Phase::Stopping {
            supervisor.enter(Phase::Killing, REPORT_TIMEOUT);
        }
        while !supervisor.launcher_ended && !supervisor.gave_up {
            supervisor.step(&mut |_, _, _| {})?;
        }
        Ok(supervisor.ended.status)
    }
}

/// Waits until all `size` agents have connected, and returns them in the order of their ranks.
fn wait_for_ranks(
    coordinator: &Coordinator,
    session: &mut Session,
    size: usize,
    needs_pmi: bool,
) -> Result<Vec<RankOutcome>, JobError> {
    let mut ranks: HashMap<u32, RankOutcome> = HashMap::new();
    let mut deadline = coordinator.deadline();
    while ranks.len() < size {
        let so_far = || format!("{} of {}", ranks.len(), counted(size, "rank"));
        let reason = match session.next(deadline)? {
            Event::Message(_, ToCoordinator::Hello { has_pmi: false, .. }, _) if needs_pmi => {
                return Err(JobError::NoPmi);
            }
            Event::Message(peer, ToCoordinator::Hello { rank: Some(rank), .. }, _)
                if rank.size as usize == size && !ranks.contains_key(&rank.rank) =>
            {
                ranks.insert(rank.rank, RankOutcome { rank, status: None, error: None, peer });
                deadline = coordinator.deadline();
                continue;
            }
            Event::Message(_, ToCoordinator::Hello { rank: Some(rank), .. }, _) => {
                format!(
                    "the launcher started a rank {} of {} after {}",
                    rank.rank,
                    rank.size,
                    so_far()
                )
            }
            Event::Message(..) => "the launcher did not tell a process its rank".into(),
            Event::Closed(peer) => match ranks.values().find(|outcome| outcome.peer == peer) {
                Some(outcome) => {
                    format!("rank {} on {} ended early", outcome.rank.rank, outcome.rank.host)
                }
                None => continue,
            },
            Event::LauncherEnded(status) => {
                format!("the launcher ended with status {status} after starting {}", so_far())
            }
            Event::Signal { signal, .. } => format!("eaves got {signal}"),
            Event::Deadline => format!(
                "{} connected, and then none for {:?} (--start-timeout)",
                so_far(),
                coordinator.start_timeout
            ),
        };
        return Err(JobError::NotStarted { reason });
    }
    let mut ranks: Vec<RankOutcome> = ranks.into_values().collect();
    ranks.sort_by_key(|outcome| outcome.rank.rank);
    Ok(ranks)
}

/// The stage of ending a job, which decides what happens at the deadline.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Running,
    /// A rank has failed. If it crashed, the others are stopped next.
    Holding {
        crashed: Option<usize>,
    },
    Stopping,
    Killing,
}

struct Supervisor {
    session: Session,
    ended: JobOutcome,
    /// The agents that have yet to report, with their indices in `ended.ranks`.
    running: HashMap<Peer, usize>,
    /// The agents of failed ranks that have not been allowed to exit.
    held: Vec<Peer>,
    launcher_ended: bool,
    was_signalled: bool,
    /// Whether eaves has stopped waiting for ranks and for the launcher.
    gave_up: bool,
    phase: Phase,
    deadline: Option<Instant>,
    grace: Duration,
}

impl Supervisor {
    fn step(
        &mut self,
        on_report: &mut impl FnMut(&Rank, Option<u8>, &[u8]),
    ) -> std::io::Result<()> {
        match self.session.next(self.deadline)? {
            Event::Message(peer, ToCoordinator::Done { status, error }, report) => {
                let Some(index) = self.running.remove(&peer) else { return Ok(()) };
                let outcome = &mut self.ended.ranks[index];
                (outcome.status, outcome.error) = (Some(status), error);
                if !report.is_empty() {
                    on_report(&outcome.rank, Some(status), &report);
                }
                let is_first_failure = status != 0 && self.ended.status == 0;
                // A rank that was killed is more likely the victim of another that exited early.
                let replaces = is_first_failure && !STOPPED_STATUSES.contains(&status);
                if !self.was_signalled && (replaces || self.ended.first_to_end.is_none()) {
                    self.ended.first_to_end = Some(index as u32);
                }
                self.record_status(status);
                if status == 0 {
                    self.session.send(peer, &ToAgent::Leave)?;
                } else {
                    self.held.push(peer);
                    self.hold((status >= FIRST_FATAL_STATUS).then_some(index));
                }
            }
            Event::Message(peer, ToCoordinator::Interim, report) => {
                if let Some(&index) = self.running.get(&peer) {
                    on_report(&self.ended.ranks[index].rank, None, &report);
                }
            }
            Event::Closed(peer) => {
                if let Some(index) = self.running.remove(&peer) {
                    self.hold(Some(index));
                }
            }
            Event::Signal { signal, from_terminal } => self.pass_on(signal, from_terminal)?,
            Event::LauncherEnded(status) => {
                self.launcher_ended = true;
                self.record_status(status);
                self.stop(Signal::SIGTERM, format!("the launcher ended with status {status}"))?;
            }
            Event::Deadline => self.escalate()?,
            Event::Message(..) => {}
        }
        Ok(())
    }

    fn record_status(&mut self, status: u8) {
        if self.ended.status == 0 {
            self.ended.status = status;
        }
    }

    fn enter(&mut self, phase: Phase, limit: Duration) {
        (self.phase, self.deadline) = (phase, Instant::now().checked_add(limit));
    }

    fn hold(&mut self, crashed: Option<usize>) {
        match self.phase {
            Phase::Running => self.enter(Phase::Holding { crashed }, HOLD_TIMEOUT),
            Phase::Holding { crashed: None } => self.phase = Phase::Holding { crashed },
            _ => {}
        }
    }

    fn release(&mut self) -> std::io::Result<()> {
        std::mem::take(&mut self.held)
            .into_iter()
            .try_for_each(|peer| self.session.send(peer, &ToAgent::Leave))
    }

    fn signal_ranks(&mut self, signal: Signal) -> std::io::Result<()> {
        self.running
            .keys()
            .try_for_each(|&peer| self.session.send(peer, &ToAgent::Signal(signal as i32)))
    }

    fn stop(&mut self, signal: Signal, why: String) -> std::io::Result<()> {
        if self.phase >= Phase::Stopping || self.running.is_empty() {
            return Ok(());
        }
        self.ended.stopped = Some(why);
        self.enter(Phase::Stopping, self.grace);
        self.signal_ranks(signal)
    }

    /// Signals go to the programs, because the launcher might kill the ranks outright.
    fn pass_on(&mut self, signal: Signal, from_terminal: bool) -> std::io::Result<()> {
        let is_user_signal = matches!(signal, Signal::SIGUSR1 | Signal::SIGUSR2);
        self.was_signalled |= !is_user_signal;
        match signal {
            _ if is_user_signal => self.signal_ranks(signal),
            _ if self.running.is_empty() => {
                self.session.signal_launcher(signal);
                Ok(())
            }
            _ if self.phase == Phase::Stopping && from_terminal => self.escalate(),
            _ => self.stop(signal, format!("eaves got {signal}")),
        }
    }

    fn escalate(&mut self) -> std::io::Result<()> {
        match self.phase {
            Phase::Holding { crashed: Some(index) } if !self.running.is_empty() => {
                let Rank { rank, host, .. } = &self.ended.ranks[index].rank;
                self.stop(Signal::SIGTERM, format!("rank {rank} on {host} failed"))
            }
            // The launcher decides whether an ordinary failure ends the job.
            Phase::Running | Phase::Holding { .. } => {
                (self.phase, self.deadline) = (Phase::Running, None);
                self.release()
            }
            Phase::Stopping => {
                self.enter(Phase::Killing, REPORT_TIMEOUT);
                self.signal_ranks(Signal::SIGKILL)
            }
            Phase::Killing => {
                self.running.clear();
                self.gave_up = true;
                Ok(())
            }
        }
    }
}
