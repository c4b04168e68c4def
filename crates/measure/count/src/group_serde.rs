//! Serialises a loaded group, so that a process that lacks its file, such as a rank on another host,
//! can count it. This is a message between copies of eaves, and not a file format.

use std::fmt;

use eaves_result::Problem;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::group::{Formula, Group, Metric};
use crate::quantity::Quantity;

/// A group with names in place of its quantities. It has no path, which only the sender could use.
#[derive(Serialize, Deserialize)]
struct SentGroup {
    name: String,
    summary: String,
    description: String,
    events: IndexMap<String, String>,
    shown: Vec<String>,
    needed: Option<Vec<String>>,
    metrics: Vec<SentMetric>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct SentMetric {
    name: String,
    unit: String,
    help: String,
    text: String,
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, summary, description, shown, needed, metrics, warnings, .. } =
            self.clone();
        let names =
            |quantities: Vec<&Quantity>| quantities.iter().map(|it| it.name.into()).collect();
        let metric = |Metric { name, unit, help, text, .. }| SentMetric { name, unit, help, text };
        let events = (self.quantities().chain(needed.iter().flatten().copied()))
            .filter_map(|quantity| Some((quantity.name.into(), quantity.event()?.into())))
            .collect();
        let (shown, needed) = (names(shown), needed.map(names));
        let metrics = metrics.into_iter().map(metric).collect();
        SentGroup { name, summary, description, events, shown, needed, metrics, warnings }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SentGroup::deserialize(deserializer)?.into_group().ok_or_else(|| {
            de::Error::custom(Problem::new(
                "the group uses a quantity or a formula that this eaves does not know",
                "use the same version of eaves on every host",
            ))
        })
    }
}

impl SentGroup {
    fn into_group(self) -> Option<Group> {
        let Self { name, summary, description, events, shown, needed, metrics, warnings } = self;
        let events: Vec<_> = events.iter().map(|(name, it)| Quantity::of_event(name, it)).collect();
        let quantity = |name: &str| {
            let exact = events.iter().find(|event| event.name == name);
            let event = exact.or(events.iter().find(|event| event.name.eq_ignore_ascii_case(name)));
            event.copied().or_else(|| Quantity::named(name))
        };
        let quantities = |names: Vec<String>| names.iter().map(|name| quantity(name)).collect();
        let metric = |SentMetric { name, unit, help, text }| {
            let formula = Formula::parse(&text, |name| quantity(name).ok_or(fmt::Error)).ok()?;
            Some(Metric { name, unit, help, text, formula })
        };
        let (shown, needed): (Option<_>, Option<Option<_>>) =
            (quantities(shown), needed.map(quantities));
        Some(Group {
            name,
            summary,
            description,
            path: None,
            shown: shown?,
            needed: needed.map_or(Some(None), |needed| needed.map(Some))?,
            metrics: metrics.into_iter().map(metric).collect::<Option<_>>()?,
            warnings,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Library;

    #[test]
    fn a_group_arrives_unchanged() {
        let library = Library::new(&[]);
        let own =
            b"needs = ['y']\n[events]\nX = 'r1c7'\ny = 'r2'\n[metrics.m]\nformula = 'x / LOADS'";
        let own = [Group::parse("OWN", None, own), Group::of_events(&["cycles,r1c7".into()])];
        for group in library.names().map(|name| library.load(name)).chain(own) {
            let sent = group.unwrap();
            let received: Group = serde_json::from_value(serde_json::json!(sent)).unwrap();
            assert_eq!(format!("{received:?}"), format!("{sent:?}"));
        }
    }
}
