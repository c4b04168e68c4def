//! Gives each quantity a source, and so decides whether the program runs natively, instrumented,
//! or both.

mod columns;
mod energy;
mod events;
mod pass;
mod request;
mod sources;

use eaves_exact::{Caches, CachesError};
use eaves_overlap::ACTIVE_SECONDS;
use eaves_pmu::TableError;
use eaves_result::Problem;
use eaves_result::stat::Source;

use crate::cause;
use crate::group::{Group, GroupError, Metric};
use crate::host::Host;
use crate::measurement::Column;
use crate::quantity::{QUANTITIES, Quantity};
use events::{Counting, EventPlan, EventPlanner};
pub(crate) use pass::PassPlan;
pub use request::{Choice, Estimating, Request};
use sources::Candidate;

/// A request with a source for each of its quantities.
#[derive(Debug)]
pub struct Plan {
    pub request: Request,
    /// One entry for each quantity's column. `calls` and `seconds` come first.
    pub choices: Vec<Choice>,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) events: EventPlan,
}

impl Plan {
    pub const CALLS: usize = Column::CALLS;
    pub const SECONDS: usize = Column::SECONDS;

    /// Plans for this machine. `probe` is called only if some quantity could come from the PMU.
    pub fn new(
        request: Request,
        probe: impl FnOnce() -> Result<Host, TableError>,
    ) -> Result<Self, GroupError> {
        Self::for_machine(request, probe, eaves_exact::SIMULATES, Caches::of_host)
    }

    /// Plans for a machine that may lack the cache simulator, and that has these caches.
    pub fn for_machine(
        mut request: Request,
        probe: impl FnOnce() -> Result<Host, TableError>,
        has_simulator: bool,
        host_caches: impl FnOnce() -> Result<Caches, CachesError>,
    ) -> Result<Self, GroupError> {
        check_names(&request.groups)?;
        // Windows can give what the engine can, so the plan is made for the engine first.
        let asked_source = request.source;
        request.source =
            asked_source.map(|it| if it == Source::Windows { Source::Exact } else { it });
        let metrics = request.groups.iter().flat_map(|group| &group.metrics);
        let metrics: indexmap::IndexMap<_, _> = metrics.map(|it| (&it.name, it.clone())).collect();
        let metrics = metrics.into_values().collect();
        let mut wanted: Vec<(&Quantity, bool)> = Vec::new();
        let always = QUANTITIES[..=Self::SECONDS].iter().map(|quantity| (quantity, true));
        let shown =
            request.groups.iter().flat_map(|group| &group.shown).map(|&quantity| (quantity, true));
        let inputs = request.groups.iter().flat_map(Group::quantities);
        let hidden = inputs.chain(Quantity::named(ACTIVE_SECONDS).filter(|_| request.markers));
        for (quantity, shown) in always.chain(shown).chain(hidden.map(|it| (it, false))) {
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
                    no_caches = Some(
                        Problem::new(cause, "describe them in a file, for --machine").intern(),
                    );
                }
            }
        }
        let depth = request.engine.caches.as_ref().map_or(0, |it| it.hierarchy.levels().len());
        let unsimulated = |quantity: &Quantity| {
            let lacks_level = quantity.is_simulated() && quantity.levels_needed() > depth;
            lacks_level.then(|| no_caches.unwrap_or(&cause::NO_SUCH_LEVEL))
        };

        let allows = |source| request.source.is_none_or(|only| only == source);
        let is_of_other_machine = |quantity: &Quantity| foreign_caches && quantity.is_simulated();
        let asks_pmu = |quantity: &Quantity| match quantity.pmu {
            Some(_) => allows(Source::Pmu) && !is_of_other_machine(quantity),
            None => request.watched.is_some() && quantity.software_event.is_some(),
        };
        let host = wanted.iter().any(|(quantity, _)| asks_pmu(quantity)).then(probe).transpose()?;
        let planner = host.map(|host| EventPlanner::new(host, &request));
        let may_instrument = allows(Source::Exact) && request.watched.is_none();
        let is_exact =
            |it: &Quantity| !it.exact.is_empty() && (has_simulator || !it.is_simulated());
        let (mut candidates, mut survey) = (Vec::new(), None);
        for &(quantity, _) in &wanted {
            let asked = planner.as_ref().filter(|_| asks_pmu(quantity));
            let pmu =
                asked.map(|planner| planner.offer(quantity, &mut survey)).transpose()?.flatten();
            let method =
                pmu.as_ref().and_then(|offer| offer.as_ref().ok()).and_then(Counting::method);
            candidates.push(Candidate {
                quantity,
                pmu_is_doubtful: asked
                    .zip(method)
                    .is_some_and(|(it, method)| it.is_doubtful(method)),
                pmu,
                engine: (may_instrument && is_exact(quantity))
                    .then(|| unsimulated(quantity).map_or(Ok(()), Err)),
            });
        }
        // This closes the survey's connection to the helper, if it made one.
        drop(survey);

        let instrumented = candidates.iter().any(|it| it.justifies_instrumentation(&request));
        let (mut choices, mut countings) = (Vec::new(), Vec::new());
        for (candidate, (quantity, shown)) in candidates.into_iter().zip(wanted) {
            let source = candidate.source(&request, instrumented, has_simulator);
            choices.push(Choice { quantity, source, shown });
            let is_counted = matches!(source, Ok(Source::Pmu | Source::Os));
            countings.push(candidate.pmu.and_then(Result::ok).filter(|_| is_counted));
        }
        let events = match planner {
            Some(planner) => planner.schedule(&choices, countings)?,
            None => EventPlan { methods: vec![None; choices.len()], ..EventPlan::default() },
        };
        request.source = asked_source;
        if has_simulator && request.wants_windows(&choices) {
            let exact = choices.iter_mut().filter(|choice| choice.source == Ok(Source::Exact));
            exact.for_each(|choice| choice.source = Ok(Source::Windows));
        }
        Ok(Self { request, choices, metrics, events })
    }

    /// Plans one group on this machine.
    pub fn here(group: Group, request: Request) -> Result<Self, GroupError> {
        Self::new(Request { groups: vec![group], ..request }, crate::host::probe)
    }

    pub(crate) fn position(&self, quantity: &str) -> Option<usize> {
        self.choices.iter().position(|choice| choice.quantity.name == quantity)
    }

    /// The column of the time that a metric's `seconds` stands for.
    pub(crate) fn rate_time(&self) -> usize {
        self.position(ACTIVE_SECONDS).unwrap_or(Self::SECONDS)
    }

    /// The sets of events that each thread or CPU counts.
    pub fn schedule(&self) -> &eaves_pmu::Schedule {
        &self.events.schedule
    }

    pub fn uses(&self, source: Source) -> bool {
        self.choices.iter().any(|choice| choice.source == Ok(source))
    }

    /// Whether some quantity comes from the cache simulation.
    pub fn simulates(&self) -> bool {
        let is_simulated = |it: &Choice| {
            matches!(it.source, Ok(Source::Exact | Source::Windows)) && it.quantity.is_simulated()
        };
        self.choices.iter().any(is_simulated)
    }
}

/// Checks that groups share the name of a metric or an event only if they define it alike.
pub fn check_names(groups: &[Group]) -> Result<(), GroupError> {
    let mut meanings = std::collections::HashMap::new();
    for group in groups {
        let metrics =
            group.metrics.iter().map(|it| (it.name.as_str(), (it.text.as_str(), it.unit.as_str())));
        for (name, meaning) in
            metrics.chain(group.events().map(|(name, event)| (name, (event, ""))))
        {
            let (first, known) = *meanings.entry(name).or_insert((group, meaning));
            if known != meaning {
                let (first, second) = (first.name.clone(), group.name.clone());
                return Err(GroupError::Clash { metric: name.into(), first, second });
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
