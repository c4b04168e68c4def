//! Gives each quantity a source, and so decides whether the program runs natively, instrumented,
//! or both. Nothing here touches the machine.

use eaves_exact::{Caches, Settings};
use eaves_ledger::{Counter, Recipe, SlotSet, Slots, os};

use crate::cause::{self, Cause};
use crate::group::{Group, GroupError, Metric};
use crate::pmu::{Event, Support};
use crate::quantity::{FromKernel, QUANTITIES, Quantity};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Os,
    Pmu,
    Exact,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Os => "os",
            Self::Pmu => "pmu",
            Self::Exact => "exact",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub groups: Vec<Group>,
    /// `None` picks for each quantity. What the kernel counts comes with any source.
    pub source: Option<Source>,
    pub markers: bool,
    pub replay: bool,
    /// Load nothing into the program, and give no figures per thread.
    pub totals_only: bool,
    /// For the instrumented run. Another machine's caches are simulated, whatever the PMU counts.
    pub engine: Settings,
}

#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub quantity: &'static Quantity,
    pub source: Result<Source, &'static Cause>,
    pub shown: bool,
}

#[derive(Debug)]
pub struct Plan {
    pub request: Request,
    /// `calls` and `seconds` first.
    pub choices: Vec<Choice>,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) hybrid: bool,
}

/// What one run of the program counts.
pub(crate) struct PassPlan<'a> {
    pub plan: &'a Plan,
    pub slots: Slots,
    pub events: Vec<Event>,
    sources: &'static [Source],
}

impl Plan {
    pub(crate) const CALLS: usize = 0;
    pub(crate) const SECONDS: usize = 1;

    /// `probe` is called only if some quantity could come from the PMU.
    pub fn new(
        request: Request,
        probe: impl FnOnce(&[Event]) -> Support,
    ) -> Result<Self, GroupError> {
        Self::for_machine(request, probe, eaves_exact::SUPPORTED, Caches::of_host)
    }

    fn for_machine(
        mut request: Request,
        probe: impl FnOnce(&[Event]) -> Support,
        has_engine: bool,
        host_caches: impl FnOnce() -> Result<Caches, String>,
    ) -> Result<Self, GroupError> {
        let metrics = distinct_metrics(&request.groups)?;
        let mut wanted: Vec<(&Quantity, bool)> = Vec::new();
        let always = QUANTITIES[..=Self::SECONDS].iter().map(|quantity| (quantity, true));
        let shown =
            request.groups.iter().flat_map(|group| &group.shown).map(|&quantity| (quantity, true));
        for (quantity, shown) in always.chain(shown).chain(
            request.groups.iter().flat_map(Group::quantities).map(|quantity| (quantity, false)),
        ) {
            if !wanted.iter().any(|(known, _)| known.name == quantity.name) {
                wanted.push((quantity, shown));
            }
        }
        if request.source == Some(Source::Exact)
            && wanted.iter().all(|(quantity, _)| quantity.exact.is_empty())
        {
            wanted.extend(Quantity::named("instructions").map(|quantity| (quantity, true)));
        }

        let foreign_caches =
            request.engine.caches.as_ref().is_some_and(|it| it.instances.is_empty());
        let mut no_caches = None;
        if request.engine.caches.is_none() && wanted.iter().any(|(it, _)| it.is_simulated()) {
            match host_caches() {
                Ok(caches) => request.engine.caches = Some(caches),
                Err(why) => {
                    let cause = format!("this host's caches cannot be simulated: {why}");
                    no_caches = Some(Cause::new(cause, "describe them in a file, for --machine"));
                }
            }
        }
        let depth = request.engine.caches.as_ref().map_or(0, |it| it.hierarchy.levels().len());
        let unsimulated = |quantity: &Quantity| {
            let lacks_level = quantity.is_simulated() && quantity.levels_needed() > depth;
            lacks_level.then(|| no_caches.unwrap_or(&cause::NO_SUCH_LEVEL))
        };

        let allows = |source| request.source.is_none_or(|only| only == source);
        let events: Vec<_> = wanted.iter().filter_map(|(quantity, _)| quantity.pmu).collect();
        let support = if allows(Source::Pmu) && !events.is_empty() {
            probe(&events)
        } else {
            Support::default()
        };
        let from_pmu = |quantity: &Quantity| {
            !(foreign_caches && quantity.is_simulated())
                && quantity
                    .pmu
                    .is_some_and(|event| allows(Source::Pmu) && support.refusal(event).is_none())
        };
        let may_instrument = has_engine && allows(Source::Exact);
        let from_engine = |quantity: &Quantity| {
            !quantity.exact.is_empty() && may_instrument && unsimulated(quantity).is_none()
        };
        let instrumented =
            wanted.iter().any(|(quantity, _)| from_engine(quantity) && !from_pmu(quantity));

        let source = |quantity: &Quantity| match (
            quantity.pmu.and_then(|event| support.refusal(event)),
            request.source,
        ) {
            _ if quantity.os.is_some() => Ok(Source::Os),
            _ if from_pmu(quantity) && (request.replay || !instrumented) => Ok(Source::Pmu),
            _ if from_engine(quantity) => Ok(Source::Exact),
            _ if from_pmu(quantity) => Err(&cause::NEEDS_REPLAY),
            (Some(refusal), _) => Err(refusal),
            _ if may_instrument && quantity.is_simulated() => {
                Err(unsimulated(quantity).unwrap_or(&cause::NO_SUCH_LEVEL))
            }
            (_, Some(Source::Os)) => Err(&cause::NOT_FROM_OS),
            _ if quantity.exact.is_empty() => Err(&cause::NEEDS_PMU),
            _ if has_engine => Err(&cause::NEEDS_EXACT),
            _ => Err(&cause::NO_ENGINE),
        };
        let choices = wanted
            .iter()
            .map(|&(quantity, shown)| Choice { quantity, source: source(quantity), shown })
            .collect();
        Ok(Self { request, choices, metrics, hybrid: support.hybrid })
    }

    /// A group on this machine.
    pub fn here(group: Group, request: Request) -> Result<Self, GroupError> {
        Self::new(Request { groups: vec![group], ..request }, crate::pmu::probe)
    }

    pub fn uses(&self, source: Source) -> bool {
        self.choices.iter().any(|choice| choice.source == Ok(source))
    }

    pub fn simulates(&self) -> bool {
        let is_simulated =
            |it: &Choice| it.source == Ok(Source::Exact) && it.quantity.is_simulated();
        self.choices.iter().any(is_simulated)
    }

    /// The run that gives the times, and the one that follows it under `--replay`.
    pub(crate) fn passes(&self) -> (PassPlan<'_>, Option<PassPlan<'_>>) {
        match (self.uses(Source::Exact), self.request.replay) {
            (false, _) => (self.pass(&[Source::Os, Source::Pmu]), None),
            (true, false) => (self.pass(&[Source::Os, Source::Exact]), None),
            (true, true) => {
                (self.pass(&[Source::Os, Source::Pmu]), Some(self.pass(&[Source::Exact])))
            }
        }
    }

    fn pass(&self, sources: &'static [Source]) -> PassPlan<'_> {
        let mut pass =
            PassPlan { plan: self, slots: Slots::default(), events: Vec::new(), sources };
        for choice in &self.choices {
            let quantity = choice.quantity;
            match (pass.source_of(choice), quantity.os) {
                (Some(Source::Os), Some(FromKernel::Usage(_))) => pass.slots.usage = true,
                // Its total is believed only if the threads' CPU time adds up.
                (Some(Source::Os), Some(FromKernel::Migrations)) => {
                    (pass.slots.usage, pass.slots.migrations) = (true, true)
                }
                (Some(Source::Pmu), _) => pass.events.extend(quantity.pmu),
                (Some(Source::Exact), _) => {
                    let counters = quantity
                        .exact
                        .iter()
                        .copied()
                        .chain(quantity.gap.map(Counter::Unclassified));
                    counters.for_each(|counter| pass.slots.exact.insert(counter));
                }
                _ => {}
            }
        }
        pass.slots.pmu_events = pass.events.len();
        pass
    }
}

fn distinct_metrics(groups: &[Group]) -> Result<Vec<Metric>, GroupError> {
    let mut distinct = indexmap::IndexMap::new();
    for group in groups {
        for metric in &group.metrics {
            let (first, known) = *distinct.entry(&metric.name).or_insert((group, metric));
            if (&known.text, &known.unit) != (&metric.text, &metric.unit) {
                return Err(GroupError::Clash {
                    metric: metric.name.clone(),
                    first: first.name.clone(),
                    second: group.name.clone(),
                });
            }
        }
    }
    Ok(distinct.into_values().map(|(_, metric)| metric.clone()).collect())
}

impl PassPlan<'_> {
    pub fn is_instrumented(&self) -> bool {
        !self.slots.exact.is_empty()
    }

    /// `None` unless this run counts it.
    pub fn source_of(&self, choice: &Choice) -> Option<Source> {
        choice.source.ok().filter(|source| self.sources.contains(source))
    }

    /// `None` for calls and seconds, and for what this run does not count.
    pub fn recipe(&self, choice: &Choice) -> Option<Recipe> {
        let (slots, quantity) = (&self.slots, choice.quantity);
        let counts = |sum| Recipe { sum, spoilers: 0, per_unit: 1 };
        Some(match (self.source_of(choice)?, quantity.os) {
            (Source::Os, Some(FromKernel::Usage(parts))) => Recipe {
                per_unit: if parts == [os::CPU_NANOSECONDS] { 1_000_000_000 } else { 1 },
                ..counts(parts.iter().map(|part| 1 << (slots.usage_range().start + part)).sum())
            },
            (Source::Os, Some(FromKernel::Migrations)) => {
                counts(Slots::set_of(slots.migrations_range()))
            }
            (Source::Os, _) => return None,
            (Source::Pmu, _) => {
                let position = self.events.iter().position(|&event| Some(event) == quantity.pmu)?;
                let waiting = 1 << (slots.pmu_range().start + 1);
                Recipe {
                    // Time on the other kind of core looks like multiplexing, but must not be scaled.
                    spoilers: if self.plan.hybrid { waiting } else { 0 },
                    ..counts(1 << (slots.pmu_range().end - self.events.len() + position))
                }
            }
            (Source::Exact, _) => Recipe {
                spoilers: self.exact_slots(quantity.gap.map(Counter::Unclassified)),
                ..counts(self.exact_slots(quantity.exact.iter().copied()))
            },
        })
    }

    fn exact_slots(&self, counters: impl IntoIterator<Item = Counter>) -> SlotSet {
        self.positions(counters) << self.slots.exact_range().start
    }

    fn positions(&self, counters: impl IntoIterator<Item = Counter>) -> u64 {
        counters
            .into_iter()
            .filter_map(|counter| self.slots.exact.position(counter))
            .fold(0, |set, position| set | 1 << position)
    }

    /// The counters that show a thread's work, by position. FLOPs are best: waiting adds none.
    pub fn work_counters(&self) -> u64 {
        let of = |names: &[&str]| {
            self.positions(
                names
                    .iter()
                    .filter_map(|name| Quantity::named(name))
                    .flat_map(|found| found.exact)
                    .copied(),
            )
        };
        let candidates = [
            of(&["flops_dp", "flops_sp"]),
            of(&["instructions"]),
            of(&["loads", "stores", "branches"]),
        ];
        candidates.into_iter().find(|&set| set != 0).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests;
