//! What a microarchitecture's events mean: a file in `cpus/` for each.

mod file;
mod library;

use eaves_formula::Formula;
use eaves_text::Mistake;
use indexmap::IndexMap;

pub use file::Caveat;
use file::{Formulas, Match, OwnEvent, TableFile};
pub use library::{TableError, Tables};

use crate::identity::Identity;
use crate::spec::Spec;

#[derive(Debug, Clone, Default)]
pub struct Table {
    /// Its file's name.
    pub name: String,
    pub title: String,
    pub is_built_in: bool,
    cpu: Option<Match>,
    /// libpfm4's model of the core.
    pub catalogue: Option<String>,
    /// Entries of the catalogue that this processor lacks, or on whose code sources disagree.
    withheld: Vec<String>,
    /// libpfm4's model for each family of shared PMUs.
    pub(crate) units: IndexMap<String, String>,
    pub(crate) events: IndexMap<String, OwnEvent>,
    /// The first formula whose events the machine has is used.
    pub(crate) quantities: IndexMap<String, Vec<Formula<String>>>,
    caveats: IndexMap<String, Caveat>,
    /// The names that users' files give formulas, or caveats.
    users_names: Vec<String>,
}

/// Names are the same in any case, and whether `.`, `:` or `_` stands before a mask.
pub(crate) fn folded(name: &str) -> String {
    name.to_ascii_uppercase().replace(['.', ':'], "_")
}

fn fits(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (folded(pattern), folded(name));
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

impl Table {
    /// Lays a file over the table that it is like.
    fn extend(mut self, file: TableFile, path: &str, text: &str) -> Result<Self, Mistake> {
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
                    Spec::parse(word.trim_matches(['{', '}'])).map(|_| word.to_owned())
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

    /// How closely it fits this PMU of this processor, if at all.
    fn likeness(&self, identity: &Identity, pmu: &str) -> Option<u8> {
        let cpu = self.cpu.as_ref()?;
        let among = |all: &[file::Numbers], number| all.iter().any(|n| n.range().contains(&number));
        let is_small_core = pmu.starts_with("cpu_") && pmu != "cpu_core";
        let fits = cpu.vendor.eq_ignore_ascii_case(&identity.vendor)
            && cpu.family == identity.family
            && among(&cpu.models, identity.model)
            && cpu.steppings.as_ref().is_none_or(|steppings| among(steppings, identity.stepping))
            && cpu.pmu.as_ref().map_or(!is_small_core, |wanted| wanted == pmu);
        fits.then_some(2 * u8::from(!self.is_built_in) + u8::from(cpu.steppings.is_some()))
    }

    /// A flag of the processor that shows it to be a later one than it claims.
    pub(crate) fn contradiction(&self, identity: &Identity) -> Option<&str> {
        self.cpu.as_ref()?.lacks.iter().map(String::as_str).find(|flag| identity.has_flag(flag))
    }

    /// A processor that it is for, with its PMU if that is a hybrid one's small core.
    pub fn example(&self) -> Option<(Identity, Option<&str>)> {
        let cpu = self.cpu.as_ref()?;
        let first = |all: &[file::Numbers]| all.first().map(|numbers| *numbers.range().start());
        let identity = Identity {
            vendor: cpu.vendor.clone(),
            family: cpu.family,
            model: first(&cpu.models)?,
            stepping: cpu.steppings.as_deref().and_then(first).unwrap_or(0),
            flags: Vec::new(),
        };
        Some((identity, cpu.pmu.as_deref()))
    }

    /// Whether the catalogue's entry must not be used, for itself or one of its masks.
    pub(crate) fn withholds(&self, name: &str) -> bool {
        let mut words = name.split([':', '.']);
        let event = words.next().unwrap_or_default();
        let mut forms = words.map(|mask| format!("{event}:{mask}")).chain([name.to_owned()]);
        forms.any(|form| self.withheld.iter().any(|pattern| fits(pattern, &form)))
    }

    pub(crate) fn own_event(&self, name: &str) -> Option<&OwnEvent> {
        let name = folded(name);
        self.events.iter().rev().find(|(own, _)| folded(own) == name).map(|(_, event)| event)
    }

    /// The names of the events whose codes it gives itself.
    pub fn own_events(&self) -> impl Iterator<Item = &str> {
        self.events.keys().map(String::as_str)
    }

    /// Those that it has a formula for, and for all of that formula's parts.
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

    /// Names in users' files that no formula uses and no quantity has, and so are likely misspelt.
    pub fn idle_names(&self, quantities: &[&str]) -> Vec<&str> {
        // Every run with counters comes here, and few have a table of their own.
        if self.users_names.is_empty() {
            return Vec::new();
        }
        let inputs = self.quantities.values().flatten().flat_map(|it| it.inputs());
        let known = quantities.iter().copied().chain(inputs.map(String::as_str));
        let known: std::collections::BTreeSet<_> = known.map(folded).collect();
        let is_used = |name: &str| {
            let start = folded(name.trim_end_matches('*'));
            known.range(start..).next().is_some_and(|nearest| fits(name, nearest))
        };
        self.users_names.iter().map(String::as_str).filter(|name| !is_used(name)).collect()
    }

    pub fn caveats(&self, quantity: &str) -> impl Iterator<Item = &Caveat> {
        self.caveats.values().filter(move |caveat| caveat.on.iter().any(|on| fits(on, quantity)))
    }
}
