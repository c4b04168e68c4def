//! An event table after inheritance, and the queries on it.

use eaves_formula::Formula;
use eaves_text::Mistake;
use indexmap::IndexMap;

use super::file::{Caveat, Formulas, Match, Numbers, OwnEvent, TableFile};
use crate::identity::Identity;
use crate::spec::Spec;

/// The events and quantity formulas of one microarchitecture.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// The name of its file, without the extension.
    pub name: String,
    pub title: String,
    pub is_built_in: bool,
    pub(super) cpu: Option<Match>,
    /// libpfm4's model of the core.
    pub catalogue: Option<String>,
    /// The catalogue entries that this processor lacks, or on whose code sources disagree.
    pub(super) withheld: Vec<String>,
    /// libpfm4's model for each family of uncore PMUs.
    pub(crate) units: IndexMap<String, String>,
    pub(crate) events: IndexMap<String, OwnEvent>,
    /// The alternative formulas of each quantity. The first whose events the machine has is used.
    pub(crate) quantities: IndexMap<String, Vec<Formula<String>>>,
    pub(super) caveats: IndexMap<String, Caveat>,
    /// The quantities for which the user's files give formulas or caveats.
    pub(super) user_defined_names: Vec<String>,
}

/// A processor that a table applies to.
#[derive(Debug, Clone)]
pub struct ExampleCpu<'a> {
    pub identity: Identity,
    /// The PMU's name, if the table is for efficiency cores.
    pub small_core: Option<&'a str>,
}

/// Normalises an event's name, in which case does not matter and `.`, `:` and `_` are equivalent.
pub(crate) fn normalised(name: &str) -> String {
    name.to_ascii_uppercase().replace(['.', ':'], "_")
}

/// Compares normalised names. A trailing `*` in the pattern matches any suffix.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (normalised(pattern), normalised(name));
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

impl Table {
    /// Applies a file on top of the table that it inherits from.
    pub(super) fn extend(
        mut self,
        file: TableFile,
        path: &str,
        text: &str,
    ) -> Result<Self, Mistake> {
        (self.title, self.cpu) = (file.title, file.cpu);
        if let Some(catalogue) = file.catalogue {
            self.catalogue = Some(catalogue).filter(|name| !name.is_empty());
        }
        self.withheld.extend(file.withheld);
        self.units.extend(file.units);
        self.caveats.extend(file.caveats);
        for (name, event) in file.events {
            Spec::parse(&event.get_ref().code).map_err(|problem| {
                Mistake::new(path, text, event.span().start, format!("in {name}: {problem}"))
            })?;
            self.events.insert(name, event.into_inner());
        }
        for (name, formulas) in file.quantities {
            let span = formulas.span();
            let parse = |source: &String| {
                let input = |word: &str| {
                    Spec::parse(word.trim_matches(['{', '}']))
                        .map(|_| word.to_owned())
                        .map_err(|error| error.to_string())
                };
                Formula::parse(source, input).map_err(|error| {
                    let start = text[span.clone()].find(source.as_str());
                    let offset = span.start + start.map_or(0, |start| start + error.offset);
                    Mistake::new(path, text, offset, format!("in {name}: {error}"))
                })
            };
            let parsed = match formulas.get_ref() {
                Formulas::One(source) => vec![parse(source)?],
                Formulas::Alternatives(all) => all.iter().map(parse).collect::<Result<_, _>>()?,
            };
            self.quantities.insert(name, parsed);
        }
        Ok(self)
    }

    /// Scores how well the table matches this PMU of this processor, if it does at all. A user's
    /// table beats a built-in one, and then one that names steppings beats one that does not.
    pub(super) fn match_score(&self, identity: &Identity, pmu: &str) -> Option<u8> {
        let cpu = self.cpu.as_ref()?;
        let among = |all: &[Numbers], number| all.iter().any(|n| n.range().contains(&number));
        let is_small_core = pmu.starts_with("cpu_") && pmu != "cpu_core";
        let fits = cpu.vendor.eq_ignore_ascii_case(&identity.vendor)
            && cpu.family == identity.family
            && among(&cpu.models, identity.model)
            && cpu.steppings.as_ref().is_none_or(|steppings| among(steppings, identity.stepping))
            && cpu.pmu.as_ref().map_or(!is_small_core, |wanted| wanted == pmu);
        fits.then_some(2 * u8::from(!self.is_built_in) + u8::from(cpu.steppings.is_some()))
    }

    /// Finds a feature flag which shows that the processor is newer than the model that it claims.
    pub(crate) fn contradiction(&self, identity: &Identity) -> Option<&str> {
        self.cpu.as_ref()?.lacks.iter().map(String::as_str).find(|flag| identity.has_flag(flag))
    }

    /// Returns a processor that the table applies to.
    pub fn example(&self) -> Option<ExampleCpu<'_>> {
        let cpu = self.cpu.as_ref()?;
        let first = |all: &[Numbers]| all.first().map(|numbers| *numbers.range().start());
        let identity = Identity {
            vendor: cpu.vendor.clone(),
            family: cpu.family,
            model: first(&cpu.models)?,
            stepping: cpu.steppings.as_deref().and_then(first).unwrap_or(0),
            flags: Vec::new(),
        };
        Some(ExampleCpu { identity, small_core: cpu.pmu.as_deref() })
    }

    /// Whether a catalogue entry, or one of its unit masks, must not be used.
    pub(crate) fn withholds(&self, name: &str) -> bool {
        let mut words = name.split([':', '.']);
        let event = words.next().unwrap_or_default();
        let mut forms = words.map(|mask| format!("{event}:{mask}")).chain([name.to_owned()]);
        forms.any(|form| self.withheld.iter().any(|pattern| matches_pattern(pattern, &form)))
    }

    pub(crate) fn own_event(&self, name: &str) -> Option<&OwnEvent> {
        let name = normalised(name);
        self.events.iter().rev().find(|(own, _)| normalised(own) == name).map(|(_, event)| event)
    }

    /// The names of the events that the table defines itself.
    pub fn own_events(&self) -> impl Iterator<Item = &str> {
        self.events.keys().map(String::as_str)
    }

    /// The quantities that have a formula whose sub-quantities are all defined as well.
    pub fn quantities(&self) -> impl Iterator<Item = &str> {
        let mut whole = std::collections::HashSet::new();
        loop {
            let is_known = |word: &String| {
                let word = word.to_ascii_lowercase();
                whole.contains(word.as_str()) || !self.quantities.contains_key(&word)
            };
            let found = self.quantities.iter().find(|(name, formulas)| {
                !whole.contains(name.as_str())
                    && formulas.iter().any(|it| it.inputs().all(is_known))
            });
            let Some((name, _)) = found else { break };
            whole.insert(name.as_str());
        }
        self.quantities.keys().map(String::as_str).filter(move |name| whole.contains(name))
    }

    /// Finds the names in the user's files that are neither a quantity nor used by a formula, and
    /// so are probably misspelt.
    pub fn unused_names(&self, quantities: &[&str]) -> Vec<&str> {
        // Every run with counters calls this, and few users have a table of their own.
        if self.user_defined_names.is_empty() {
            return Vec::new();
        }
        let inputs = self.quantities.values().flatten().flat_map(|it| it.inputs());
        let known = quantities.iter().copied().chain(inputs.map(String::as_str));
        let known: std::collections::BTreeSet<_> = known.map(normalised).collect();
        let is_used = |name: &str| {
            let start = normalised(name.trim_end_matches('*'));
            known.range(start..).next().is_some_and(|nearest| matches_pattern(name, nearest))
        };
        self.user_defined_names.iter().map(String::as_str).filter(|name| !is_used(name)).collect()
    }

    pub fn caveats(&self, quantity: &str) -> impl Iterator<Item = &Caveat> {
        self.caveats
            .values()
            .filter(move |caveat| caveat.on.iter().any(|on| matches_pattern(on, quantity)))
    }
}
