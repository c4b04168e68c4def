//! The counters of the CPUs or threads that are watched, and figures between two readings of them.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Instant;

use eaves_pmu::{Counters, Start, Target};
use eaves_sys::os::Task;
use eaves_topo::Root;

use super::{ObserveError, busy};
use crate::cause::{self};
use crate::measurement::{Region, Scope, Thread, totals, with_metrics};
use crate::plan::{Plan, Watched};
use crate::pmu::{Moment, MoreDescriptors, Sockets, figures};
use eaves_launch::threads_below;
use eaves_result::Problem;
use eaves_result::{Figure, Origin};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";
const ATTACH_ATTEMPTS: usize = 50;

/// Counts from its start for as long as it lives.
pub struct Observer<'a> {
    plan: &'a Plan,
    /// With their CPU, or the tid of their thread.
    units: Vec<(u32, Result<Counters, &'static Problem>)>,
    /// By tid, for a watched process and its descendants.
    pids: HashMap<u32, u32>,
    sockets: Sockets,
    _descriptors: MoreDescriptors,
}

pub struct Snapshot {
    time: Instant,
    counts: Vec<Result<Vec<u64>, &'static Problem>>,
    busy: HashMap<u32, f64>,
    sockets: Moment,
}

impl<'a> Observer<'a> {
    /// Of what the plan's request watches; by default its CPUs, or all.
    pub fn start(plan: &'a Plan) -> Result<Self, ObserveError> {
        let descriptors = MoreDescriptors::new();
        let open = |id: u32, target: Target<'_>| {
            (
                id,
                Counters::open(&plan.counting.schedule, target, Start::Later)
                    .map_err(|why| why.clone().intern()),
            )
        };
        let online = || Root::live().value("sys/devices/system/cpu/online");
        let cpus = plan.request.cpus.clone().or_else(online).unwrap_or_default();
        let mut pids = HashMap::new();
        let mut units: Vec<_> = match &plan.request.watched {
            None | Some(Watched::Cpus) => {
                cpus.iter().map(|cpu| open(cpu, Target::Cpu(cpu))).collect()
            }
            Some(Watched::Cgroup { path }) => {
                let directory = cgroup(path)?;
                cpus.iter().map(|cpu| open(cpu, Target::Cgroup(directory.as_fd(), cpu))).collect()
            }
            &Some(Watched::Process { pid }) => {
                // A thread that starts meanwhile may or may not inherit counters, so begin again.
                let attempt = |_| {
                    let threads = threads_below([pid]);
                    pids = threads.iter().map(|task| (task.tid, task.pid)).collect();
                    let mut units: Vec<_> = threads
                        .iter()
                        .map(|&Task { tid, .. }| open(tid, Target::Family(tid)))
                        .collect();
                    units.retain(|&(tid, _)| !Task { pid: pids[&tid], tid }.has_ended());
                    threads_below([pid])
                        .iter()
                        .all(|task| pids.contains_key(&task.tid))
                        .then_some(units)
                };
                let units =
                    (0..ATTACH_ATTEMPTS).find_map(attempt).ok_or(ObserveError::Restless(pid))?;
                Some(units).filter(|units| !units.is_empty()).ok_or(ObserveError::NoProcess(pid))?
            }
        };
        for (_, counters) in &mut units {
            if let Ok(Err(refusal)) = counters.as_ref().map(Counters::enable) {
                *counters = Err(refusal.clone().intern());
            }
        }
        let of_sockets =
            plan.request.cpus.as_ref().filter(|_| plan.request.watched == Some(Watched::Cpus));
        Ok(Self {
            plan,
            units,
            pids,
            sockets: Sockets::start(plan, of_sockets),
            _descriptors: descriptors,
        })
    }

    pub fn snapshot(&self) -> Snapshot {
        let read = |(_, counters): &(u32, Result<Counters, &'static Problem>)| {
            counters.as_ref().map_err(|&cause| cause)?.read().map_err(|why| why.clone().intern())
        };
        Snapshot {
            time: Instant::now(),
            counts: self.units.iter().map(read).collect(),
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
        let (plan, counting) = (self.plan, &self.plan.counting);
        let seconds = Figure::new((later.time - earlier.time).as_secs_f64(), Origin::Measured);
        let row = |(number, &(id, _)): (usize, &(u32, _))| {
            let both = earlier.counts[number]
                .as_ref()
                .and_then(|before| Ok((before, later.counts[number].as_ref()?)));
            let counts: Result<Vec<_>, _> = both.map(|(before, after)| {
                after.iter().zip(before).map(|(a, b)| a.saturating_sub(*b)).collect()
            });
            let figure = |column: usize| match (&counting.methods[column], plan.choices[column]) {
                (_, choice) if choice.source.is_err() => {
                    Figure::Unavailable(choice.source.unwrap_err())
                }
                (Some(method), _) if method.is_shared() => Figure::Unavailable(&cause::OF_SOCKETS),
                (Some(method), _) => match &counts {
                    Ok(counts) => figures::figure(&counting.schedule, method, counts),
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
        let threads: Vec<_> = self.units.iter().enumerate().map(row).collect();
        let mut total = totals(plan, threads.iter().map(|thread| &thread.figures));
        plan.share_calls(&mut total, Figure::new(1.0, Origin::Exact), seconds);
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

/// A directory, or a cgroup's name as `/proc/PID/cgroup` has it.
fn cgroup(path: &Path) -> Result<std::fs::File, ObserveError> {
    let below_root = Path::new(CGROUP_ROOT).join(path.strip_prefix("/").unwrap_or(path));
    let is_cgroup = |dir: &&Path| dir.join("cgroup.procs").exists();
    let found = [path, &below_root].into_iter().find(is_cgroup);
    let opened = found
        .ok_or_else(|| std::io::Error::other("there is none of that name"))
        .and_then(std::fs::File::open);
    opened.map_err(|cause| ObserveError::NoCgroup { path: path.into(), cause })
}
