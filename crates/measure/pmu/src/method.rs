//! Derives the formulas over events with which this machine counts a quantity or a named event.

use eaves_formula::Formula;
use eaves_result::Problem;

use crate::event::{Event, EventScope};
use crate::hardware::Hardware;
use crate::lookup::{EventError, Lookup};
use crate::spec::Spec;
use crate::table::Caveat;

/// The most names that a quantity's formula may expand to, including those of the quantities that
/// it uses.
const MAX_INPUTS: usize = 256;

/// The way in which this machine counts a quantity or an event.
#[derive(Debug, Clone, Default)]
pub struct Method {
    /// One formula per kind of core, whose values are added. In a formula, an event stands for its
    /// count times its scale.
    pub parts: Vec<Formula<Event>>,
    /// The kinds of core that cannot count it. The result is unknown for a thread that runs on one
    /// of them.
    pub lacking: Vec<LackingKind>,
    pub caveats: Vec<Caveat>,
    /// The titles of the built-in tables whose codes it relies on.
    pub tables: Vec<String>,
}

/// A kind of core that cannot count a quantity or an event.
#[derive(Debug, Clone)]
pub struct LackingKind {
    /// The index in `Hardware::kinds`.
    pub kind: usize,
    pub problem: Problem,
}

impl Method {
    pub fn events(&self) -> impl Iterator<Item = &Event> + Clone {
        self.parts.iter().flat_map(Formula::inputs)
    }

    /// Whether it uses uncore events, and so belongs to a socket and not to a thread.
    pub fn is_uncore(&self) -> bool {
        self.events().any(Event::is_uncore)
    }
}

impl Hardware {
    fn lookups(&self) -> Vec<Lookup<'_>> {
        let kinds = (0..self.kinds.len()).map(Some).chain(self.kinds.is_empty().then_some(None));
        kinds.map(|kind| Lookup { hardware: self, kind }).collect()
    }

    /// Combines the formulas that `find` gives for each kind of core.
    fn combine_kinds<'a>(
        lookups: impl IntoIterator<Item = Lookup<'a>>,
        find: impl Fn(Lookup<'a>) -> Result<Formula<Event>, EventError>,
    ) -> Result<Method, EventError> {
        let (mut method, mut errors) = (Method::default(), Vec::new());
        for lookup in lookups {
            match find(lookup) {
                // The event is not specific to a kind of core, so a second part would count it
                // twice.
                Ok(part)
                    if part.inputs().any(|event| !matches!(event.reach, EventScope::Core(_))) =>
                {
                    return Ok(Method { parts: vec![part], ..Method::default() });
                }
                Ok(part) => method.parts.push(part),
                Err(error) => errors.push((lookup, error)),
            }
        }
        errors.sort_by_key(|(_, error)| matches!(error, EventError::Unknown { .. }));
        if method.parts.is_empty() && !errors.is_empty() {
            let (_, most_specific) = errors.swap_remove(0);
            return Err(most_specific);
        }
        for (lookup, _) in errors {
            let (Some(kind), Some(core)) = (lookup.kind, lookup.core()) else { continue };
            let cpus = core.cpus.clone().unwrap_or_default();
            let cause = format!(
                "a thread ran on the cores of {} ({cpus}), which cannot count it",
                core.pmu()
            );
            let problem = Problem::new(cause, "keep it off those CPUs with -C");
            method.lacking.push(LackingKind { kind, problem });
        }
        Ok(method)
    }

    /// Resolves an event in any of the forms that `docs/events.md` describes.
    pub fn event(&self, text: &str) -> Result<Method, EventError> {
        let spec = Spec::parse(text)?;
        match (self.event_as_spelt(text), spec.name) {
            (Err(EventError::Unknown { .. }), Some(name)) => {
                let listed = self.list();
                let names = listed.iter().map(|event| event.name.as_str());
                Err(EventError::Unknown { suggestion: eaves_text::nearest(&name, names) })
            }
            (found @ Err(EventError::Absent(_)), Some(name))
                if self.kinds.is_empty() && spec.pmu.is_none() =>
            {
                crate::listing::check_spelling(&name).and(found)
            }
            (found, _) => found,
        }
    }

    /// The same as [`Self::event`], without the slow search for what a misspelt name may mean.
    pub fn event_as_spelt(&self, text: &str) -> Result<Method, EventError> {
        let spec = Spec::parse(text)?;
        let mut lookups = self.lookups();
        let is_chosen =
            |lookup: &Lookup<'_>| lookup.core().map(|core| core.pmu()) == spec.pmu.as_deref();
        if lookups.iter().any(is_chosen) {
            lookups.retain(is_chosen);
        }
        Self::combine_kinds(lookups, |lookup| lookup.event(text).map(Formula::of))
    }

    /// Resolves an uncore event that eaves itself names, so that no spelling is suggested.
    pub fn uncore_event(&self, text: &str) -> Result<Event, Problem> {
        let method = self.event_as_spelt(text).map_err(|error| refusal(error, text))?;
        let event = method.events().next().cloned();
        Ok(event.expect("a resolved event has a formula with one input"))
    }

    /// Whether an event table gives the quantity a formula, or removes it.
    pub fn defines(&self, quantity: &str) -> bool {
        self.lookups().iter().any(|lookup| lookup.table().quantities.contains_key(quantity))
    }

    /// Resolves a quantity through the processor's event table.
    pub fn quantity(&self, name: &str) -> Result<Method, Problem> {
        let lookups = self.lookups();
        let found = Self::combine_kinds(lookups.iter().copied(), |lookup| {
            lookup.quantity(name, &mut { MAX_INPUTS }).map_err(EventError::Absent)
        });
        let mut method = found.map_err(|error| refusal(error, name))?;
        if method.is_uncore() && !method.events().all(Event::is_uncore) {
            return Err(table_error(format!("{name} mixes core and uncore events")));
        }
        let is_generic =
            method.events().all(|event| crate::generic::Generic::named(&event.name).is_some());
        for lookup in lookups {
            if method.lacking.iter().any(|lacking| Some(lacking.kind) == lookup.kind) {
                continue;
            }
            let table = lookup.table();
            for caveat in table.caveats(name) {
                if !method.caveats.contains(caveat) {
                    method.caveats.push(caveat.clone());
                }
            }
            if table.is_built_in && !is_generic {
                method.tables.push(table.title.clone());
            }
        }
        Ok(method)
    }
}

fn table_error(problem: String) -> Problem {
    Problem::new(format!("in the event table, {problem}"), "correct the table; see docs/events.md")
}

fn refusal(error: EventError, event: &str) -> Problem {
    match error {
        EventError::Absent(refusal) => refusal,
        EventError::Unknown { .. } => Problem::new(
            format!("the kernel does not offer the event {event} here"),
            "try a newer kernel; `eaves list events` shows what this one has",
        ),
        EventError::Invalid(problem) => Problem::new(
            format!("the event {event} cannot be encoded: {problem}"),
            "try a newer kernel, or correct the event table",
        ),
    }
}

/// The built-in tables leave energy to the energy meter. Where a user's formula names one of these
/// quantities, it means perf's counter.
const ENERGY_EVENTS: [(&str, &str); 3] = [
    ("energy_package", "power/energy-pkg/"),
    ("energy_cores", "power/energy-cores/"),
    ("energy_dram", "power/energy-ram/"),
];

impl Lookup<'_> {
    fn quantity(self, name: &str, inputs_left: &mut usize) -> Result<Formula<Event>, Problem> {
        let mut first_refusal = None;
        for formula in self.table().quantities.get(name).into_iter().flatten() {
            match formula.expand(|word| self.input(word, inputs_left)) {
                Ok(formula) => return Ok(formula),
                Err(refusal) => first_refusal.get_or_insert(refusal),
            };
        }
        Err(first_refusal.unwrap_or_else(|| self.missing_quantity(name)))
    }

    fn input(self, word: &str, inputs_left: &mut usize) -> Result<Formula<Event>, Problem> {
        *inputs_left = inputs_left.checked_sub(1).ok_or_else(|| {
            table_error(format!("{word} is defined by itself, or by more than {MAX_INPUTS} names"))
        })?;
        let text = word.trim_matches(['{', '}']);
        match word.to_ascii_lowercase() {
            name if name == "vector_bits" => Ok(Formula::number(self.hardware.vector_bits())),
            name if self.table().quantities.contains_key(&name) => {
                self.quantity(&name, inputs_left)
            }
            name => {
                let energy = ENERGY_EVENTS.iter().find(|&&(quantity, _)| quantity == name);
                let text = energy.map_or(text, |&(_, event)| event);
                self.event(text).map(Formula::of).map_err(|error| refusal(error, text))
            }
        }
    }

    /// Explains why the table has no formula for a quantity.
    fn missing_quantity(self, quantity: &str) -> Problem {
        let Some(core) = self.core() else { return crate::refusal::no_counters() };
        match (&core.generic_table_reason, core.table.caveats(quantity).last()) {
            (Some(why), _) => {
                Problem::new(why.clone(), "name events with -e, or add a table; see docs/events.md")
            }
            (None, caveat) => Problem::new(
                match caveat.filter(|caveat| caveat.serious) {
                    Some(caveat) => caveat.text.clone(),
                    None => format!("{} has no event for it", core.table.title),
                },
                "`eaves list events` shows what it has, for -e",
            ),
        }
    }
}
