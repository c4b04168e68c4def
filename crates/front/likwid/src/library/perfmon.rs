//! Answers the `perfmon_*` calls, and keeps their state: a program's groups, the active one, and
//! the results.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, bail, ensure};
use eaves_count::Snapshot;
use eaves_topo::{IdSet, Machine};

use super::counting::{CountedSet, Counters, CpuCounts, Interval};
use super::topology::online;
use super::wire::{Answer, ErrnoError, Question, unknown_call};
use crate::processor::{self, Processor};
use crate::sets::{Constants, Library};

#[derive(Default)]
pub struct Perfmon {
    /// A directory of groups that is searched before the user's.
    pub directory: Option<PathBuf>,
    /// The measured CPUs. There are none before `perfmon_init`.
    pub cpus: Vec<u32>,
    pub groups: Vec<Group>,
    pub active: Option<usize>,
    /// The counters of the active group.
    pub counters: Option<Counters>,
    /// While the counters are started, the last reading of each CPU.
    since: Option<Vec<Rc<Snapshot>>>,
    constants: Option<Constants>,
}

/// A set with its results, which are in the order of [`Perfmon::cpus`].
pub struct Group {
    pub set: CountedSet,
    total: Vec<Option<CpuCounts>>,
    last: Vec<Option<CpuCounts>>,
}

/// Looks up an index that the program passed. `noun` names the item in the error.
pub fn nth<'a, T>(items: &'a [T], index: usize, noun: &str) -> anyhow::Result<&'a T> {
    let none = || {
        ErrnoError::new(
            libc::ENOENT,
            format!("there is no {noun} {index}; there are {} in all", items.len()),
        )
    };
    Ok(items.get(index).ok_or_else(none)?)
}

impl Perfmon {
    pub fn library(&self, machine: &Machine) -> Library {
        Library::with_directory(&Processor::of(machine), self.directory.as_deref())
    }

    pub fn init(&mut self, machine: &Machine, cpus: Vec<u32>) -> anyhow::Result<()> {
        cpus.iter().try_for_each(|&cpu| online(machine, cpu).map(drop))?;
        ensure!(!cpus.is_empty(), "the list of CPUs is empty");
        ensure!(IdSet::from_iter(cpus.clone()).len() == cpus.len(), "a CPU is listed twice");
        let is_counting = self.groups.iter().any(|group| group.set.is_on_cpus());
        ensure!(
            !is_counting || cpus == self.cpus,
            "groups count on other CPUs; call perfmon_finalize first"
        );
        self.cpus = cpus;
        Ok(())
    }

    pub fn push(&mut self, set: CountedSet) -> usize {
        let [total, last] = [(); 2].map(|()| vec![None; self.cpus.len()]);
        self.groups.push(Group { set, total, last });
        self.groups.len() - 1
    }

    /// Adds a group. It returns the group's number, and warnings about events that will have no
    /// value.
    pub fn add(&mut self, machine: &Machine, text: &str) -> anyhow::Result<(usize, Vec<String>)> {
        ensure!(!self.cpus.is_empty(), "call perfmon_init first");
        let (set, warnings) = CountedSet::on_cpus(self.library(machine).find(text)?, &self.cpus)?;
        Ok((self.push(set), warnings))
    }

    pub fn set_up(&mut self, group: usize) -> anyhow::Result<()> {
        let set = &nth(&self.groups, group, "group")?.set;
        // The old counters are closed first, to free their registers.
        (self.counters, self.since) = (None, None);
        (self.counters, self.active) = (Some(set.open()?), Some(group));
        Ok(())
    }

    fn start(&mut self) -> anyhow::Result<()> {
        let counters = self.counters.as_ref().context("call perfmon_setupCounters first")?;
        let now = Rc::new(counters.now());
        self.since = Some(vec![now; self.cpus.len()]);
        Ok(())
    }

    /// Reads the CPU with the index `only`, or all CPUs. It returns warnings about missing figures.
    fn read(&mut self, machine: &Machine, only: Option<usize>) -> anyhow::Result<Vec<String>> {
        let (Some(counters), Some(since), Some(active)) =
            (&self.counters, &mut self.since, self.active)
        else {
            bail!("call perfmon_startCounters first");
        };
        let (now, group) = (Rc::new(counters.now()), &mut self.groups[active]);
        let mut known: Option<(Rc<Snapshot>, Interval)> = None;
        for index in (0..since.len()).filter(|&index| only.is_none_or(|only| only == index)) {
            let earlier = std::mem::replace(&mut since[index], now.clone());
            known.take_if(|(from, _)| !Rc::ptr_eq(from, &earlier));
            let (_, interval) =
                known.get_or_insert_with(|| (earlier.clone(), counters.between(&earlier, &now)));
            let counted = interval.of_cpu(&group.set, machine, &self.cpus, index);
            counted.add_to(&mut group.total[index]);
            group.last[index] = Some(counted);
        }
        Ok(known.map(|(_, interval)| interval.failures()).unwrap_or_default())
    }

    pub fn index_of(&self, cpu: u32) -> anyhow::Result<usize> {
        let index = self.cpus.iter().position(|&listed| listed == cpu);
        index.with_context(|| format!("CPU {cpu} is not among those that are measured"))
    }

    pub fn metric(
        &mut self,
        machine: &Machine,
        group: usize,
        metric: usize,
        counted: &CpuCounts,
    ) -> anyhow::Result<Option<f64>> {
        let constants =
            *self.constants.get_or_insert_with(|| Constants::of(machine, processor::clock()));
        let metric = nth(&nth(&self.groups, group, "group")?.set.events.metrics, metric, "metric")?;
        Ok(metric
            .evaluate(&counted.counts, &Constants { time: Some(counted.seconds), ..constants }))
    }

    /// Answers a `perfmon_*` call.
    pub fn answer(&mut self, machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
        let mut warnings = Vec::new();
        match question.function.as_str() {
            "perfmon_init" => self.init(machine, question.list()?)?,
            "perfmon_finalize" => {
                *self = Self { directory: self.directory.take(), ..Self::default() }
            }
            "perfmon_addEventSet" => {
                let (group, warnings) = self.add(machine, &question.text()?)?;
                return Ok(Answer::of(group).with_warnings(&warnings));
            }
            "perfmon_setupCounters" => self.set_up(question.number()?)?,
            "perfmon_startCounters" => self.start()?,
            "perfmon_readCounters" => warnings = self.read(machine, None)?,
            "perfmon_stopCounters" => (warnings, self.since) = (self.read(machine, None)?, None),
            "perfmon_readCountersCpu" => {
                warnings = self.read(machine, Some(self.index_of(question.number()?)?))?;
            }
            "perfmon_readGroupCounters" | "perfmon_readGroupThreadCounters" => {
                ensure!(
                    self.active == Some(question.number()?),
                    "that group is not the active one"
                );
                let only =
                    question.function.contains("Thread").then(|| question.number()).transpose()?;
                only.map(|index| nth(&self.cpus, index, "thread")).transpose()?;
                warnings = self.read(machine, only)?;
            }
            "perfmon_switchActiveGroup" => {
                let group = question.number()?;
                nth(&self.groups, group, "group")?;
                if self.since.is_some() {
                    warnings = self.read(machine, None)?;
                }
                self.set_up(group)?;
                self.start()?;
            }
            _ => return self.query(machine, question),
        }
        Ok(Answer::default().with_warnings(&warnings))
    }

    /// Answers the calls that change nothing.
    fn query(&mut self, machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
        match question.function.as_str() {
            "perfmon_getNumberOfThreads" => return Ok(Answer::of(self.cpus.len())),
            "perfmon_getNumberOfGroups" => return Ok(Answer::of(self.groups.len())),
            "perfmon_getIdOfActiveGroup" => {
                return Ok(Answer::of(self.active.map_or(-1, |it| it as i32)));
            }
            // Callers size an array with the result and do not check it, even while markers are
            // off.
            "perfmon_getNumberOfEvents" if self.groups.is_empty() => return Ok(Answer::of(0)),
            "perfmon_getGroups" => {
                let library = self.library(machine);
                let sets = library.names().into_iter().filter_map(|name| library.find(&name).ok());
                return Ok(Answer::default()
                    .each(sets, |answer, set| answer.all([set.name, set.short, set.long])));
            }
            _ => {}
        }
        let (function, number) = (question.function.clone(), question.number()?);
        let Group { set: CountedSet { events, .. }, total, last } =
            nth(&self.groups, number, "group")?;
        let per_cpu = if function.contains("Last") { last } else { total };
        Ok(match function.replace("Last", "").as_str() {
            "perfmon_getNumberOfEvents" => Answer::of(events.counters.len()),
            "perfmon_getNumberOfMetrics" => Answer::of(events.metrics.len()),
            "perfmon_getGroupName" => Answer::of(&events.name),
            "perfmon_getGroupInfoShort" => Answer::of(&events.short),
            "perfmon_getGroupInfoLong" => Answer::of(&events.long),
            "perfmon_getEventName" => {
                Answer::of(&nth(&events.counters, question.number()?, "event")?.event)
            }
            "perfmon_getCounterName" => {
                Answer::of(&nth(&events.counters, question.number()?, "event")?.counter)
            }
            "perfmon_getMetricName" => {
                Answer::of(&nth(&events.metrics, question.number()?, "metric")?.name)
            }
            "perfmon_getTimeOfGroup" => Answer::of_real(Some(
                per_cpu.iter().flatten().map(|it| it.seconds).fold(0.0, f64::max),
            )),
            asked @ ("perfmon_getResult" | "perfmon_getMetric") => {
                let (item, thread) = (question.number()?, question.number::<usize>()?);
                let counted = per_cpu.get(thread).cloned().flatten();
                let counted = counted.with_context(|| {
                    format!("group {number} has not been read on thread {thread}")
                })?;
                Answer::of_real(match asked {
                    "perfmon_getResult" => *nth(&counted.counts, item, "event")?,
                    _ => self.metric(machine, number, item, &counted)?,
                })
            }
            _ => return Err(unknown_call()),
        })
    }
}
