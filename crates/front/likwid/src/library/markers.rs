//! Answers the marker calls that eaves's own markers cannot: those for a region's events, and all
//! markers of a program that measures itself without eaves.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use eaves_count::Snapshot;
use eaves_topo::Machine;

use super::counting::CountedSet;
use super::marker_file::{self, Region, Row};
use super::perfmon::Perfmon;
use super::wire::{Answer, Question};

#[derive(Default)]
pub struct Markers {
    regions: Vec<Region>,
    /// The counters at the start of each open region.
    open: HashMap<OpenRegion, Snapshot>,
}

#[derive(PartialEq, Eq, Hash)]
struct OpenRegion {
    tag: String,
    cpu: u32,
}

/// Parses the CPUs of `LIKWID_THREADS`. Repeats are dropped, since threads may share a CPU.
fn cpus_of(list: &str) -> anyhow::Result<Vec<u32>> {
    let mut cpus = Vec::new();
    for word in list.split(',') {
        let cpu = word
            .trim()
            .parse()
            .with_context(|| format!("LIKWID_THREADS has {word:?}, which is not a CPU"))?;
        cpus.extend((!cpus.contains(&cpu)).then_some(cpu));
    }
    Ok(cpus)
}

fn active(perfmon: &Perfmon) -> anyhow::Result<(usize, &CountedSet)> {
    let group = perfmon.active.context("no group is active")?;
    Ok((group, &perfmon.groups[group].set))
}

/// Answers the internal calls of a program whose markers report to `eaves stat -m`.
pub fn of_marked_run(
    perfmon: &mut Perfmon,
    machine: &Machine,
    question: &mut Question,
) -> anyhow::Result<Answer> {
    if question.function == "describe_marked_run" {
        let (events, cpus, quantities) = (question.text()?, question.text()?, question.text()?);
        if perfmon.cpus.is_empty() {
            perfmon.cpus = cpus_of(&cpus).unwrap_or(machine.limits.allowed.iter().collect());
        }
        let library = perfmon.library(machine);
        let sets = match events.as_str() {
            "" => vec![CountedSet::of_quantities(quantities.lines())],
            _ => events
                .split('|')
                .map(|text| CountedSet::of_markers(library.find(text)?))
                .collect::<Result<_, _>>()?,
        };
        for set in sets {
            let group = perfmon.push(set);
            perfmon.active.get_or_insert(group);
        }
        return Ok(Answer::default());
    }
    let (_, set) = active(perfmon)?;
    if question.function == "marked_quantities" {
        return Ok(Answer::default().list(set.figures()));
    }
    let values: HashMap<&str, Option<f64>> = set.figures().zip(question.reals()?).collect();
    Ok(Answer::default().each(set.counts(|name| *values.get(name)?), Answer::real))
}

impl Markers {
    fn row(&mut self, tag: &str, group: usize, cpu: u32) -> &mut Row {
        let known = self.regions.iter().position(|it| it.tag == tag && it.group == group);
        let index = known.unwrap_or_else(|| {
            self.regions.push(Region { tag: tag.into(), group, rows: Vec::new() });
            self.regions.len() - 1
        });
        let rows = &mut self.regions[index].rows;
        let index = rows.iter().position(|row| row.cpu == cpu).unwrap_or_else(|| {
            rows.push(Row { cpu, calls: 0, counted: None });
            rows.len() - 1
        });
        &mut rows[index]
    }

    pub fn answer(
        &mut self,
        perfmon: &mut Perfmon,
        machine: &Machine,
        question: &mut Question,
    ) -> anyhow::Result<Answer> {
        match question.function.as_str() {
            "likwid_markerInit" => {
                let (events, cpus) = (question.text()?, cpus_of(&question.text()?)?);
                *self = Self::default();
                perfmon.init(machine, cpus)?;
                let added = events.split('|').map(|text| perfmon.add(machine, text));
                let (groups, warnings): (Vec<_>, Vec<_>) = added.collect::<anyhow::Result<_>>()?;
                perfmon.set_up(groups[0])?;
                Ok(Answer::default().with_warnings(&warnings.concat()))
            }
            "likwid_markerNextGroup" => {
                let (current, _) = active(perfmon)?;
                let next = (current + 1) % perfmon.groups.len();
                match perfmon.groups[next].set.is_on_cpus() {
                    _ if perfmon.active == Some(next) => {}
                    true => {
                        ensure!(
                            self.open.is_empty(),
                            "a region is open, so the group cannot change"
                        );
                        perfmon.set_up(next)?;
                    }
                    false => perfmon.active = Some(next),
                }
                Ok(Answer::default())
            }
            "likwid_markerWriteFile" => {
                let text = marker_file::write(&self.regions, &perfmon.cpus, perfmon.groups.len());
                let open = self
                    .open
                    .keys()
                    .map(|OpenRegion { tag, cpu }| format!("{tag:?} is still open on CPU {cpu}"));
                Ok(Answer::of(text).with_warnings(&open.collect::<Vec<_>>()))
            }
            _ => self.mark(perfmon, machine, question),
        }
    }

    fn mark(
        &mut self,
        perfmon: &Perfmon,
        machine: &Machine,
        question: &mut Question,
    ) -> anyhow::Result<Answer> {
        let (tag, cpu) = (&question.text()?, question.number()?);
        let key = OpenRegion { tag: tag.clone(), cpu };
        let (index, (group, set)) = (perfmon.index_of(cpu)?, active(perfmon)?);
        let counters = perfmon.counters.as_ref().context("no group is counting")?;
        match question.function.as_str() {
            "likwid_markerStartRegion" => {
                ensure!(
                    !self.open.contains_key(&key),
                    "{tag:?} is open on CPU {cpu} already; give each thread a CPU of its own"
                );
                self.open.insert(key, counters.now());
            }
            "likwid_markerStopRegion" => {
                let start = self.open.remove(&key);
                let start = start.with_context(|| {
                    format!("{tag:?} was not started on CPU {cpu}; pin the thread")
                })?;
                let (interval, row) =
                    (counters.between(&start, &counters.now()), self.row(tag, group, cpu));
                interval.of_cpu(set, machine, &perfmon.cpus, index).add_to(&mut row.counted);
                row.calls += 1;
                return Ok(Answer::default().with_warnings(&interval.failures()));
            }
            "likwid_markerResetRegion" => {
                *self.row(tag, group, cpu) = Row { cpu, calls: 0, counted: None }
            }
            "likwid_markerGetRegion" => {
                let Row { calls, counted, .. } = self.row(tag, group, cpu);
                let seconds = counted.as_ref().map_or(0.0, |counted| counted.seconds);
                let counts =
                    counted.as_ref().map_or(vec![None; set.sources.len()], |it| it.counts.clone());
                return Ok(Answer::of(calls).real(Some(seconds)).each(counts, Answer::real));
            }
            _ => {}
        }
        Ok(Answer::default())
    }
}
