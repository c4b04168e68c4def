//! One event set, and its counters on a list of CPUs.

use anyhow::{Context, bail};
use eaves_count::{Observer, Plan, Region, Request, Snapshot, Watched};
use eaves_pmu::{Hardware, Kernel};
use eaves_topo::Machine;

use super::wire::Coded;
use crate::sets::{Counter, EventSet, Source};

pub struct Set {
    pub events: EventSet,
    /// One for each counter.
    pub sources: Vec<Source>,
    /// `None` for a set that only markers count.
    plan: Option<&'static Plan>,
}

/// What one CPU counted in some time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tally {
    pub seconds: f64,
    pub counts: Vec<Option<f64>>,
}

impl Tally {
    pub fn add_to(&self, sum: &mut Option<Self>) {
        let Some(sum) = sum else { return *sum = Some(self.clone()) };
        sum.seconds += self.seconds;
        for (sum, count) in sum.counts.iter_mut().zip(&self.counts) {
            *sum = sum.zip(*count).map(|(sum, count)| sum + count);
        }
    }
}

impl Set {
    /// The quantities of `eaves stat`, each as an event.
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

    /// As `likwid-perfctr -m` has eaves count it.
    pub fn of_markers(events: EventSet) -> anyhow::Result<Self> {
        let sources = events.translate(&Hardware::live()?).sources;
        Ok(Self { events, sources, plan: None })
    }

    /// With the causes of the events that will have no value. Fails if that is all that matter.
    pub fn on_cpus(events: EventSet, cpus: &[u32]) -> anyhow::Result<(Self, Vec<String>)> {
        let hardware = &Hardware::live()?;
        let translation = events.translate_for(hardware, &Kernel { hardware, machine_wide: true });
        let cpus = Some(cpus.iter().copied().collect());
        let request = Request { cpus, watched: Some(Watched::Cpus), ..Request::default() };
        let plan = Plan::here(translation.group(&events.name)?, request)?;
        let why_not = |name: &str| {
            let cause = plan.choices.iter().find(|it| it.quantity.name == name)?.source.err()?;
            Some(format!("{}\n  fix: {}", cause.cause, cause.remedy))
        };
        let (mut lacks, mut counts_any) = (Vec::<(String, Vec<&str>)>::new(), false);
        for (counter, source) in events.counters.iter().zip(&translation.sources) {
            let lack = match source {
                Source::Unknown(problem) => bail!("{}: {problem}", counter.event),
                Source::Absent(why) => Some(why.clone()),
                Source::NoUnit => continue,
                _ => source.figures().into_iter().find_map(why_not),
            };
            match lack.map(|why| (lacks.iter().position(|(known, _)| *known == why), why)) {
                None => counts_any |= !counter.is_incidental,
                Some((Some(known), _)) => lacks[known].1.push(&counter.event),
                Some((None, why)) => lacks.push((why, vec![&counter.event])),
            }
        }
        let said = |(why, events): &(String, Vec<&str>)| {
            format!("no value for {}: {why}", events.join(", "))
        };
        let lacks: Vec<String> = lacks.iter().map(said).collect();
        if !counts_any && !lacks.is_empty() {
            let other = "or: mark regions and run under `likwid-perfctr -m`, which needs no counters for FLOPs and traffic";
            return Err(Coded(libc::ENODEV, format!("{}\n  {other}", lacks.join("\n  "))).into());
        }
        // Counters borrow their plan, and the server lasts no longer than one program.
        let plan = Some(&*Box::leak(Box::new(plan)));
        Ok((Self { events, sources: translation.sources, plan }, lacks))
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

pub struct Counters {
    plan: &'static Plan,
    observer: Observer<'static>,
}

impl Counters {
    pub fn now(&self) -> Snapshot {
        self.observer.snapshot()
    }

    pub fn between(&self, earlier: &Snapshot, later: &Snapshot) -> Span {
        Span { plan: self.plan, region: self.observer.between(earlier, later) }
    }
}

/// The figures of every CPU between two moments.
pub struct Span {
    plan: &'static Plan,
    region: Region,
}

impl Span {
    /// Of the CPU at a place in the list. As in LIKWID, what belongs to a socket stands at its
    /// first CPU and is 0 at the others, so that it adds up.
    pub fn tally(&self, set: &Set, machine: &Machine, cpus: &[u32], place: usize) -> Tally {
        let socket_of = |cpu: u32| machine.socket_of(cpu);
        let socket = socket_of(cpus[place]);
        let figure = |name: &str| {
            let column = self.plan.choices.iter().position(|it| it.quantity.name == name)?;
            if !self.plan.is_shared(column) {
                let row = self.region.threads.iter().find(|row| row.cpu == Some(cpus[place]))?;
                return row.figures[column].value();
            }
            let row = self.region.domains.iter().find(|row| Some(row.socket) == socket)?;
            let is_first = cpus[..place].iter().all(|&earlier| socket_of(earlier) != socket);
            row.figures[column].value().map(|value| if is_first { value } else { 0.0 })
        };
        Tally { seconds: figure("seconds").unwrap_or(f64::NAN), counts: set.counts(figure) }
    }

    /// Why figures that were planned are missing.
    pub fn surprises(&self) -> Vec<String> {
        let planned = self.plan.choices.iter().enumerate().filter(|(_, it)| it.source.is_ok());
        let said = |(column, name): (usize, &str)| {
            let cause = self.region.figures(column).find_map(|figure| figure.cause())?;
            Some(format!("no value for {name}: {}\n  fix: {}", cause.cause, cause.remedy))
        };
        planned.map(|(column, it)| (column, it.quantity.name)).filter_map(said).collect()
    }
}
