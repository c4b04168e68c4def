//! Counts one event set on a list of CPUs, for the `perfmon_*` calls and for markers.

use anyhow::{Context, bail};
use eaves_count::{Observer, Plan, Region, Request, Snapshot, Watched};
use eaves_pmu::{Hardware, KernelProbe};
use eaves_topo::Machine;
use indexmap::IndexMap;

use super::wire::ErrnoError;
use crate::sets::{Counter, EventSet, Source};

/// An event set that a program has added.
pub struct CountedSet {
    pub events: EventSet,
    /// The source of each counter.
    pub sources: Vec<Source>,
    /// The plan for counting whole CPUs, or `None` for a set that only markers count.
    plan: Option<&'static Plan>,
}

/// What one CPU counted over a period of time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CpuCounts {
    pub seconds: f64,
    pub counts: Vec<Option<f64>>,
}

impl CpuCounts {
    pub fn add_to(&self, sum: &mut Option<Self>) {
        let Some(sum) = sum else { return *sum = Some(self.clone()) };
        sum.seconds += self.seconds;
        for (sum, count) in sum.counts.iter_mut().zip(&self.counts) {
            *sum = sum.zip(*count).map(|(sum, count)| sum + count);
        }
    }
}

impl CountedSet {
    /// Makes a set with an event for each of the quantities that `eaves stat` counts.
    pub fn of_quantities<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let counter = |(number, name): (usize, &str)| Counter {
            event: name.into(),
            counter: format!("PMC{number}"),
            is_incidental: false,
        };
        let counters: Vec<Counter> = names.enumerate().map(counter).collect();
        let sources = counters.iter().map(|it| Source::Event(it.event.clone())).collect();
        let name = || crate::sets::CUSTOM.to_owned();
        let events = EventSet { name: name(), short: name(), counters, ..EventSet::default() };
        Self { events, sources, plan: None }
    }

    /// Translates a set in the same way as `likwid-perfctr -m`, which counts it.
    pub fn of_markers(events: EventSet) -> anyhow::Result<Self> {
        let sources = events.translate(&Hardware::live()?).sources;
        Ok(Self { events, sources, plan: None })
    }

    /// Plans to count the set on whole CPUs. It also returns a warning for the events that will
    /// have no value, and fails if those include all the set's main events.
    pub fn on_cpus(events: EventSet, cpus: &[u32]) -> anyhow::Result<(Self, Vec<String>)> {
        let hardware = &Hardware::live()?;
        let translation =
            events.translate_for(hardware, &KernelProbe { hardware, machine_wide: true });
        let cpus = Some(cpus.iter().copied().collect());
        let request = Request { cpus, watched: Some(Watched::Cpus), ..Request::default() };
        let plan = Plan::here(translation.group(&events.name)?, request)?;
        let why_not = |name: &str| {
            let cause = plan.choices.iter().find(|it| it.quantity.name == name)?.source.err()?;
            Some(cause.to_string())
        };
        let (mut missing, mut counts_any) = (IndexMap::<String, Vec<&str>>::new(), false);
        for (counter, source) in events.counters.iter().zip(&translation.sources) {
            let reason = match source {
                Source::Unknown(problem) => bail!("{}: {problem}", counter.event),
                Source::Absent(why) => Some(why.clone()),
                Source::EmptyBox => continue,
                _ => source.figures().into_iter().find_map(why_not),
            };
            match reason {
                None => counts_any |= !counter.is_incidental,
                Some(why) => missing.entry(why).or_default().push(&counter.event),
            }
        }
        let warnings: Vec<String> = missing
            .iter()
            .map(|(why, events)| format!("no value for {}: {why}", events.join(", ")))
            .collect();
        if !counts_any && !warnings.is_empty() {
            let other = "or: mark regions and run under `likwid-perfctr -m`, which needs no counters for FLOPs and traffic";
            return Err(ErrnoError::new(
                libc::ENODEV,
                format!("{}\n  {other}", warnings.join("\n  ")),
            )
            .into());
        }
        // The counters borrow their plan. Leaking it is harmless, as the server ends with the
        // program.
        let plan = Some(&*Box::leak(Box::new(plan)));
        Ok((Self { events, sources: translation.sources, plan }, warnings))
    }

    pub fn is_on_cpus(&self) -> bool {
        self.plan.is_some()
    }

    pub fn figures(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().flat_map(Source::figures)
    }

    pub fn counts(&self, figure: impl Fn(&str) -> Option<f64>) -> Vec<Option<f64>> {
        self.sources.iter().map(|source| source.count(&figure)).collect()
    }

    pub fn open(&self) -> anyhow::Result<Counters> {
        let plan = self
            .plan
            .context("only markers count this group; likwid_markerGetRegion reads them")?;
        Ok(Counters { plan, observer: Observer::start(plan)? })
    }
}

/// The open counters of a set.
pub struct Counters {
    plan: &'static Plan,
    observer: Observer<'static>,
}

impl Counters {
    pub fn now(&self) -> Snapshot {
        self.observer.snapshot()
    }

    pub fn between(&self, earlier: &Snapshot, later: &Snapshot) -> Interval {
        Interval { plan: self.plan, region: self.observer.between(earlier, later) }
    }
}

/// The figures of every CPU between two moments.
pub struct Interval {
    plan: &'static Plan,
    region: Region,
}

impl Interval {
    /// The counts of the CPU with this index in `cpus`. As in LIKWID, a socket's count goes to its
    /// first CPU and the others get 0, so that the sum is right.
    pub fn of_cpu(
        &self,
        set: &CountedSet,
        machine: &Machine,
        cpus: &[u32],
        index: usize,
    ) -> CpuCounts {
        let socket_of = |cpu: u32| machine.socket_of(cpu);
        let socket = socket_of(cpus[index]);
        let figure = |name: &str| {
            let column = self.plan.choices.iter().position(|it| it.quantity.name == name)?;
            if !self.plan.is_shared(column) {
                let row = self.region.threads.iter().find(|row| row.cpu == Some(cpus[index]))?;
                return row.figures[column].value();
            }
            let row = self.region.domains.iter().find(|row| Some(row.socket) == socket)?;
            let is_first = cpus[..index].iter().all(|&earlier| socket_of(earlier) != socket);
            row.figures[column].value().map(|value| if is_first { value } else { 0.0 })
        };
        CpuCounts { seconds: figure("seconds").unwrap_or(f64::NAN), counts: set.counts(figure) }
    }

    /// Explains each figure that was planned but could not be read.
    pub fn failures(&self) -> Vec<String> {
        let planned = self.plan.choices.iter().enumerate().filter(|(_, it)| it.source.is_ok());
        let describe = |(column, name): (usize, &str)| {
            let cause = self.region.figures(column).find_map(|figure| figure.cause())?;
            Some(format!("no value for {name}: {cause}"))
        };
        planned.map(|(column, it)| (column, it.quantity.name)).filter_map(describe).collect()
    }
}
