//! One job, from the launcher's start to the last rank's report.
//!
//! No program starts until every rank has turned up on a host with a seat for it. A launcher kills
//! the job as soon as one rank fails, so a failed rank is kept waiting while the others report.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use eaves_text::counted;
use nix::sys::signal::Signal;

use crate::launcher::Invocation;
use crate::layout::{HostLayout, RankPlacement};
use crate::net::{Assignment, Event, Hub, Launch, Peer, ToHead, ToRank};
use crate::rank::Rank;

/// For the other ranks to end by themselves after one has failed.
const HOLD: Duration = Duration::from_secs(2);
/// For reports, once the programs have been killed.
const LAST_CALL: Duration = Duration::from_secs(15);
/// eaves's own failure, and programs that could not start or that a signal ended.
const FIRST_FATAL_STATUS: u8 = 125;
/// By SIGKILL and SIGTERM.
const WAS_STOPPED: [u8; 2] = [137, 143];

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(
        "{0}, so the program was not started\n  fix: see the launcher's message if it gave one, and check the options passed to it"
    )]
    NotStarted(String),
    #[error(
        "srun gave the ranks no PMI, so each would run alone as rank 0\n  fix: add -l --mpi=pmix for Open MPI, or -l --mpi=pmi2 for MPICH; -l --mpi=none starts them anyway"
    )]
    NoPmi,
}

pub struct Job<'a> {
    pub hub: &'a Hub,
    pub invocation: &'a Invocation,
    pub hosts: &'a [HostLayout],
    /// What every rank is to do, in a form that only the caller and its agents understand.
    pub work: &'a [u8],
    pub needs_pmi: bool,
    /// From asking the programs to stop to killing them.
    pub grace: Duration,
}

#[derive(Debug)]
pub struct Ended {
    /// That of the first rank to fail, else the launcher's.
    pub status: u8,
    /// By rank.
    pub ranks: Vec<Member>,
    /// Why eaves stopped ranks that were still running.
    pub stopped: Option<String>,
    /// The first rank to fail, or else to end, unless a signal for the whole job came before.
    pub first_to_end: Option<u32>,
}

#[derive(Debug)]
pub struct Member {
    pub rank: Rank,
    /// `None` if it never reported.
    pub status: Option<u8>,
    pub error: Option<String>,
    peer: Peer,
}

impl Job<'_> {
    /// `on_report` gets each report as it comes, with the rank's status if it is the last.
    pub fn run(
        &self,
        mut on_report: impl FnMut(&Rank, Option<u8>, &[u8]),
    ) -> Result<Closing, JobError> {
        let size = self.hosts.iter().map(|host| host.seats.len()).sum();
        let mut launch = self.hub.launch(self.invocation, size, Stdio::inherit())?;
        let ranks = assemble(self.hub, &mut launch, size, self.needs_pmi && size > 1)?;
        for (member, (host, seat)) in ranks.iter().zip(self.seats(&ranks)?) {
            let host_cpus = host.seats.iter().flat_map(|rank| &rank.cpus).copied().collect();
            let assignment = Assignment { placement: seat.clone(), host_cpus };
            launch.send_with(member.peer, &ToRank::Run(assignment), self.work)?;
        }
        let running =
            ranks.iter().enumerate().map(|(index, member)| (member.peer, index)).collect();
        let ended = Ended { status: 0, ranks, stopped: None, first_to_end: None };
        let mut watch = Watch {
            launch,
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
        while !watch.running.is_empty() {
            watch.step(&mut on_report)?;
        }
        Ok(Closing(watch))
    }

    /// On each host, in the order of the ranks that the launcher put there.
    fn seats(&self, ranks: &[Member]) -> Result<Vec<(&HostLayout, &RankPlacement)>, JobError> {
        let mut free: HashMap<&str, _> = self
            .hosts
            .iter()
            .map(|host| (host.own_name.as_str(), std::iter::repeat(host).zip(&host.seats)))
            .collect();
        let seat = |member: &Member| {
            let Rank { rank, host, .. } = &member.rank;
            free.get_mut(host.as_str()).and_then(Iterator::next).ok_or_else(|| {
                JobError::NotStarted(format!(
                    "the launcher put rank {rank} on {host}, which has no CPUs left for it"
                ))
            })
        };
        ranks.iter().map(seat).collect()
    }
}

/// A job whose ranks have all reported or gone. Signals cannot end eaves while this lives, and the
/// ranks that failed still wait, to save their own results should eaves be killed.
pub struct Closing(Watch);

impl Closing {
    /// Its status may yet become the launcher's.
    pub fn ended(&self) -> &Ended {
        &self.0.ended
    }

    /// Whether a signal has hit the job, so that a kill may follow at any moment.
    pub fn is_urgent(&self) -> bool {
        let by_sigterm = Some(128 + Signal::SIGTERM as u8);
        self.0.was_signalled || self.ended().ranks.iter().all(|rank| rank.status == by_sigterm)
    }

    /// Lets the ranks go, and gives the job's status.
    pub fn wait_for_launcher(&mut self) -> std::io::Result<u8> {
        let is_urgent = self.is_urgent();
        let watch = &mut self.0;
        watch.release()?;
        // Hydra waits for ever for a proxy that the scheduler has killed.
        let has_lost_one = watch.ended.ranks.iter().any(|rank| rank.status.is_none());
        if is_urgent || has_lost_one || watch.phase >= Phase::Stopping {
            watch.enter(Phase::Killing, LAST_CALL);
        }
        while !watch.launcher_ended && !watch.gave_up {
            watch.step(&mut |_, _, _| {})?;
        }
        Ok(watch.ended.status)
    }
}

fn assemble(
    hub: &Hub,
    launch: &mut Launch,
    size: usize,
    needs_pmi: bool,
) -> Result<Vec<Member>, JobError> {
    let mut ranks: HashMap<u32, Member> = HashMap::new();
    let mut deadline = hub.deadline();
    while ranks.len() < size {
        let so_far = || format!("{} of {}", ranks.len(), counted(size, "rank"));
        let problem = match launch.next(deadline)? {
            Event::Message(_, ToHead::Hello { has_pmi: false, .. }, _) if needs_pmi => {
                return Err(JobError::NoPmi);
            }
            Event::Message(peer, ToHead::Hello { rank: Some(rank), .. }, _)
                if rank.size as usize == size && !ranks.contains_key(&rank.rank) =>
            {
                ranks.insert(rank.rank, Member { rank, status: None, error: None, peer });
                deadline = hub.deadline();
                continue;
            }
            Event::Message(_, ToHead::Hello { rank: Some(rank), .. }, _) => {
                format!(
                    "the launcher started a rank {} of {} after {}",
                    rank.rank,
                    rank.size,
                    so_far()
                )
            }
            Event::Message(..) => "the launcher did not tell a process its rank".into(),
            Event::Closed(peer) => match ranks.values().find(|member| member.peer == peer) {
                Some(member) => {
                    format!("rank {} on {} ended early", member.rank.rank, member.rank.host)
                }
                None => continue,
            },
            Event::LauncherEnded(status) => {
                format!("the launcher ended with status {status} after starting {}", so_far())
            }
            Event::Signal { signal, .. } => format!("eaves got {signal}"),
            Event::Deadline => format!(
                "{} turned up, and then none for {:?} (--start-timeout)",
                so_far(),
                hub.patience
            ),
        };
        return Err(JobError::NotStarted(problem));
    }
    let mut ranks: Vec<Member> = ranks.into_values().collect();
    ranks.sort_by_key(|member| member.rank.rank);
    Ok(ranks)
}

/// What the deadline is for.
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

struct Watch {
    launch: Launch,
    ended: Ended,
    /// Those that have yet to report, with their places in `ended.ranks`.
    running: HashMap<Peer, usize>,
    held: Vec<Peer>,
    launcher_ended: bool,
    was_signalled: bool,
    /// On whatever has not ended by now.
    gave_up: bool,
    phase: Phase,
    deadline: Option<Instant>,
    grace: Duration,
}

impl Watch {
    fn step(
        &mut self,
        on_report: &mut impl FnMut(&Rank, Option<u8>, &[u8]),
    ) -> std::io::Result<()> {
        match self.launch.next(self.deadline)? {
            Event::Message(peer, ToHead::Done { status, error }, report) => {
                let Some(index) = self.running.remove(&peer) else { return Ok(()) };
                let member = &mut self.ended.ranks[index];
                (member.status, member.error) = (Some(status), error);
                if !report.is_empty() {
                    on_report(&member.rank, Some(status), &report);
                }
                let is_first_failure = status != 0 && self.ended.status == 0;
                // One that was killed is more likely the victim of one that left early.
                let replaces = is_first_failure && !WAS_STOPPED.contains(&status);
                if !self.was_signalled && (replaces || self.ended.first_to_end.is_none()) {
                    self.ended.first_to_end = Some(index as u32);
                }
                self.note(status);
                if status == 0 {
                    self.launch.send(peer, &ToRank::Leave)?;
                } else {
                    self.held.push(peer);
                    self.hold((status >= FIRST_FATAL_STATUS).then_some(index));
                }
            }
            Event::Message(peer, ToHead::SoFar, report) => {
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
                self.note(status);
                self.stop(Signal::SIGTERM, format!("the launcher ended with status {status}"))?;
            }
            Event::Deadline => self.escalate()?,
            Event::Message(..) => {}
        }
        Ok(())
    }

    fn note(&mut self, status: u8) {
        if self.ended.status == 0 {
            self.ended.status = status;
        }
    }

    fn enter(&mut self, phase: Phase, limit: Duration) {
        (self.phase, self.deadline) = (phase, Instant::now().checked_add(limit));
    }

    fn hold(&mut self, crashed: Option<usize>) {
        match self.phase {
            Phase::Running => self.enter(Phase::Holding { crashed }, HOLD),
            Phase::Holding { crashed: None } => self.phase = Phase::Holding { crashed },
            _ => {}
        }
    }

    fn release(&mut self) -> std::io::Result<()> {
        std::mem::take(&mut self.held)
            .into_iter()
            .try_for_each(|peer| self.launch.send(peer, &ToRank::Leave))
    }

    fn signal_ranks(&mut self, signal: Signal) -> std::io::Result<()> {
        self.running
            .keys()
            .try_for_each(|&peer| self.launch.send(peer, &ToRank::Signal(signal as i32)))
    }

    fn stop(&mut self, signal: Signal, why: String) -> std::io::Result<()> {
        if self.phase >= Phase::Stopping || self.running.is_empty() {
            return Ok(());
        }
        self.ended.stopped = Some(why);
        self.enter(Phase::Stopping, self.grace);
        self.signal_ranks(signal)
    }

    /// To the programs and not the launcher, which might kill the ranks outright.
    fn pass_on(&mut self, signal: Signal, from_terminal: bool) -> std::io::Result<()> {
        let is_a_message = matches!(signal, Signal::SIGUSR1 | Signal::SIGUSR2);
        self.was_signalled |= !is_a_message;
        match signal {
            _ if is_a_message => self.signal_ranks(signal),
            _ if self.running.is_empty() => {
                self.launch.signal_launcher(signal);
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
            // A plain exit status is the launcher's to judge.
            Phase::Running | Phase::Holding { .. } => {
                (self.phase, self.deadline) = (Phase::Running, None);
                self.release()
            }
            Phase::Stopping => {
                self.enter(Phase::Killing, LAST_CALL);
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
