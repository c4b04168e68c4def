//! Lists the named events of a machine or a table, and checks names for misspellings.

use crate::generic::GENERIC;
use crate::hardware::Hardware;
use crate::lookup::EventError;
use crate::table::{Table, Tables, normalised};

/// The prefixes of the sysfs aliases that kernels give a core PMU besides the generic events.
const ALIASES: [&str; 6] = ["slots", "topdown-", "mem-", "bus-", "tx-", "el-"];

/// A named event.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedEvent {
    /// The name in a form that [`Hardware::event`] accepts.
    pub name: String,
    pub pmu: String,
    pub description: String,
}

impl Table {
    /// Lists the table's own events and those of its libpfm4 catalogues. `core` names the core PMU.
    pub fn list(&self, core: &str) -> Vec<NamedEvent> {
        let own = self.events.iter().map(|(name, event)| NamedEvent {
            name: name.clone(),
            pmu: event.code.split_once('/').map_or(core, |(pmu, _)| pmu).into(),
            description: event.about.clone(),
        });
        let models = self.catalogue.iter().map(|model| (core, model));
        let units = self.units.iter().map(|(family, model)| (family.as_str(), model));
        let catalogued = models.chain(units).flat_map(|(pmu, model)| {
            let is_usable = |name: &str| {
                !self.withholds(name)
                    && self.own_event(name).is_none()
                    && eaves_pfm::encode(model, name).is_ok()
            };
            let entries = eaves_pfm::list(model).unwrap_or_default().into_iter();
            entries.filter(move |entry| is_usable(&entry.name)).map(move |entry| NamedEvent {
                name: entry.name,
                pmu: pmu.into(),
                description: entry.description,
            })
        });
        let mut listed: Vec<_> = own.chain(catalogued).collect();
        listed.sort_by(|a, b| {
            (a.pmu != core, &a.pmu, &a.name).cmp(&(b.pmu != core, &b.pmu, &b.name))
        });
        listed
    }
}

impl Hardware {
    /// Lists the kernel's generic events, the tables' events, and the aliases in sysfs.
    pub fn list(&self) -> Vec<NamedEvent> {
        let generic = GENERIC.iter().filter(|event| event.is_software() || !self.kinds.is_empty());
        let mut listed: Vec<_> = generic
            .map(|event| NamedEvent {
                name: event.names[0].into(),
                pmu: if event.is_software() { "software" } else { "hardware" }.into(),
                description: event.description.into(),
            })
            .collect();
        let is_here = |event: &NamedEvent| {
            self.pmus.iter().any(|pmu| [pmu.family(), &pmu.name].contains(&&*event.pmu))
        };
        listed
            .extend(self.kinds.iter().flat_map(|kind| kind.table.list(kind.pmu())).filter(is_here));
        for pmu in &self.pmus {
            let is_core = self.kinds.iter().any(|kind| kind.pmu == *pmu);
            let family = if is_core { &pmu.name } else { pmu.family() };
            listed.extend(pmu.aliases(&self.root).into_iter().map(|alias| NamedEvent {
                name: format!("{family}/{alias}/"),
                pmu: family.into(),
                description: pmu.text(&self.root, &format!("events/{alias}")).unwrap_or_default(),
            }));
        }
        let mut seen = std::collections::HashSet::new();
        listed.retain(|event| seen.insert((event.name.clone(), event.pmu.clone())));
        listed
    }
}

/// Fails if no known processor has an event of this name. This is the only check that a machine
/// without counters can make.
pub(crate) fn check_spelling(name: &str) -> Result<(), EventError> {
    let generic = || GENERIC.iter().flat_map(|event| event.names).copied();
    if generic().any(|known| known.eq_ignore_ascii_case(name))
        || ALIASES.iter().any(|start| name.starts_with(start))
    {
        return Ok(());
    }
    let Ok(tables) = Tables::new(&Tables::directories()).and_then(|tables| tables.all()) else {
        return Ok(());
    };
    let models = tables.iter().flat_map(|table| table.catalogue.iter().chain(table.units.values()));
    let models: std::collections::BTreeSet<&String> = models.collect();
    let wanted = normalised(name);
    let has_it = |model: &&String| match eaves_pfm::encode(model, name) {
        Ok(_) | Err(eaves_pfm::Error::Unloadable(_)) => true,
        Err(_) => {
            eaves_pfm::list(model).into_iter().flatten().any(|it| normalised(&it.name) == wanted)
        }
    };
    if tables.iter().any(|table| table.own_event(name).is_some()) || models.iter().any(has_it) {
        return Ok(());
    }
    Err(EventError::Unknown { suggestion: eaves_text::nearest(name, generic()) })
}
