//! Holds the counters of watched CPUs or threads, and computes figures between two readings of
//! them.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Instant;

use eaves_launch::threads_below;
use eaves_pmu::{Counters, Start, Target};
use eaves_result::stat::{Scope, Watched};
use eaves_result::{Figure, Origin, Problem};
use eaves_sys::os::Task;
use eaves_topo::Root;

use super::busy;
use crate::cause;
use crate::error::ObserveError;
use crate::measurement::{Region, Thread};
use crate::metrics::{totals, with_metrics};
use crate::plan::Plan;
use crate::pmu::{RaisedFileLimit, SocketCounters, SocketReading, figures};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";
const ATTACH_ATTEMPTS: usize = 50;

/// The open counters of what is watched. They count for as long as this value lives.
pub struct Observer<'a> {
    plan: &'a Plan,
    subjects: Vec<Subject>,
    /// The pid for each tid of a watched process and its descendants.
    pids: HashMap<u32, u32>,
    sockets: SocketCounters,
    _descriptors: RaisedFileLimit,
}

/// A watched CPU or thread.
struct Subject {
    /// The CPU's number, or the thread's tid.
    id: u32,
    counters: Result<Counters, &'static Problem>,
}

/// One reading of all of an observer's counters.
pub struct Snapshot {
    time: Instant,
    counts: Vec<Result<Vec<u64>, &'static Problem>>,
    busy: HashMap<u32, f64>,
    sockets: SocketReading,
}

impl<'a> Observer<'a> {
    /// Starts counting what the plan's request watches. The default is the request's CPUs, or all
    /// CPUs.
    pub fn start(plan: &'a Plan) -> Result<Self, ObserveError> {
        let descriptors = RaisedFileLimit::new();
        let open = |id: u32, target: Target<'_>| Subject {
            id,
            counters: Counters::open(&plan.events.schedule, target, Start::Later)
                .map_err(|why| why.clone().intern()),
        };
        let online = || Root::live().value("sys/devices/system/cpu/online");
        let cpus = plan.request.cpus.clone().or_else(online).unwrap_or_default();
        let mut pids = HashMap::new();
        let mut subjects: Vec<_> = match &plan.request.watched {
            None | Some(Watched::Cpus) => {
                cpus.iter().map(|cpu| open(cpu, Target::Cpu(cpu))).collect()
            }
            Some(Watched::Cgroup { path }) => {
                let directory = cgroup(path)?;
                cpus.iter().map(|cpu| open(cpu, Target::Cgroup(directory.as_fd(), cpu))).collect()
            }
            &Some(Watched::Process { pid }) => {
                // A thread that starts during an attempt may or may not inherit counters, so the
                // attempt is repeated.
                let attempt = |_| {
                    let threads = threads_below([pid]);
                    pids = threads.iter().map(|task| (task.tid, task.pid)).collect();
                    let mut subjects: Vec<_> = threads
                        .iter()
                        .map(|&Task { tid, .. }| open(tid, Target::ProcessTree(tid)))
                        .collect();
                    subjects.retain(|&Subject { id: tid, .. }| {
                        !Task { pid: pids[&tid], tid }.has_ended()
                    });
                    threads_below([pid])
                        .iter()
                        .all(|task| pids.contains_key(&task.tid))
                        .then_some(subjects)
                };
                let subjects = (0..ATTACH_ATTEMPTS)
                    .find_map(attempt)
                    .ok_or(ObserveError::ThreadsStartTooFast { pid })?;
                Some(subjects)
                    .filter(|subjects| !subjects.is_empty())
                    .ok_or(ObserveError::NoProcess(pid))?
            }
        };
        for Subject { counters, .. } in &mut subjects {
            if let Ok(Err(refusal)) = counters.as_ref().map(Counters::enable) {
                *counters = Err(refusal.clone().intern());
            }
        }
        let of_sockets =
            plan.request.cpus.as_ref().filter(|_| plan.request.watched == Some(Watched::Cpus));
        Ok(Self {
            plan,
            subjects,
            pids,
            sockets: SocketCounters::start(plan, of_sockets),
            _descriptors: descriptors,
        })
    }

    pub fn snapshot(&self) -> Snapshot {
        let read = |Subject { counters, .. }: &Subject| {
            counters.as_ref().map_err(|&cause| cause)?.read().map_err(|why| why.clone().intern())
        };
        Snapshot {
            time: Instant::now(),
            counts: self.subjects.iter().map(read).collect(),
            sockets: self.sockets.now(),
            busy: if self.plan.position("cpu_seconds").is_some() {
                busy::seconds()
            } else {
                HashMap::new()
            },
        }
    }

    /// The figures between two snapshots, in the plan's columns.
    pub fn between(&self, earlier: &Snapshot, later: &Snapshot) -> Region {
        let (plan, events) = (self.plan, &self.plan.events);
        let seconds = Figure::new((later.time - earlier.time).as_secs_f64(), Origin::Measured);
        let row = |(number, &Subject { id, .. }): (usize, &Subject)| {
            let both = earlier.counts[number]
                .as_ref()
                .and_then(|before| Ok((before, later.counts[number].as_ref()?)));
            let counts: Result<Vec<_>, _> = both.map(|(before, after)| {
                after.iter().zip(before).map(|(a, b)| a.saturating_sub(*b)).collect()
            });
            let figure = |column: usize| match (&events.methods[column], plan.choices[column]) {
                (_, choice) if choice.source.is_err() => {
                    Figure::Unavailable(choice.source.unwrap_err())
                }
                _ if plan.is_shared(column) => Figure::Unavailable(&cause::OF_SOCKETS),
                (Some(method), _) => match &counts {
                    Ok(counts) => figures::figure(&events.schedule, method, counts),
                    Err(cause) => Figure::Unavailable(cause),
                },
                _ if column == Plan::CALLS => Figure::new(1.0, Origin::Exact),
                (None, choice) if choice.quantity.name == "cpu_seconds" => {
                    match later.busy.get(&id).zip(earlier.busy.get(&id)) {
                        Some((&after, &before)) => {
                            busy::between(before, after, (later.time - earlier.time).as_secs_f64())
                        }
                        None => Figure::Unavailable(&cause::NO_BUSY_TIME),
                    }
                }
                (None, _) => seconds,
            };
            let figures = (0..plan.choices.len()).map(figure).collect();
            match self.pids.get(&id) {
                Some(&pid) => {
                    Thread { number, pid, tid: id, cpu: Task { pid, tid: id }.last_cpu(), figures }
                }
                None => Thread { number, pid: 0, tid: 0, cpu: Some(id), figures },
            }
        };
        let threads: Vec<_> = self.subjects.iter().enumerate().map(row).collect();
        let mut total = totals(plan, threads.iter().map(|thread| &thread.figures));
        plan.set_shared_calls(&mut total, Figure::new(1.0, Origin::Exact), seconds);
        let scope = if matches!(plan.request.watched, Some(Watched::Process { .. })) {
            Scope::Program
        } else {
            Scope::Cpus
        };
        let mut region = Region::whole(scope, threads, total);
        self.sockets.fill(plan, &mut region, Ok(&later.sockets.since(&earlier.sockets)));
        with_metrics(plan, region)
    }
}

/// Opens a cgroup, given as a directory or by its name in `/proc/PID/cgroup`.
fn cgroup(path: &Path) -> Result<std::fs::File, ObserveError> {
    let below_root = Path::new(CGROUP_ROOT).join(path.strip_prefix("/").unwrap_or(path));
    let is_cgroup = |dir: &&Path| dir.join("cgroup.procs").exists();
    let found = [path, &below_root].into_iter().find(is_cgroup);
    let opened = found
        .ok_or_else(|| std::io::Error::other("there is none of that name"))
        .and_then(std::fs::File::open);
    opened.map_err(|cause| ObserveError::NoCgroup { path: path.into(), cause })
}
