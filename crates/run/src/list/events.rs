//! Searches the named events of a machine or of an event table, and encodes each match.

use std::path::Path;

use eaves_pmu::{EventCode, Hardware, NamedEvent, Tables};
use eaves_topo::Root;
use schemars::JsonSchema;
use serde::Serialize;

/// The machine or the processor whose events are listed.
#[derive(Clone, Copy)]
pub enum EventSource<'a> {
    ThisMachine,
    /// A directory that holds copies of `sys/` and `proc/`.
    Root(&'a Path),
    /// The name of an event table. Without a machine, the events have no codes.
    Table(&'a str),
}

/// The events that match a search.
#[derive(Serialize, JsonSchema)]
pub struct Events {
    pub events: Vec<EventEntry>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct EventEntry {
    /// The name for `eaves stat -e`.
    pub name: String,
    pub pmu: String,
    pub description: String,
    /// The `type` field of `perf_event_attr`. It is null with `--cpu`, as the configs are.
    pub r#type: Option<u32>,
    /// The `config` field of `perf_event_attr`, in hexadecimal.
    pub config: Option<String>,
    /// The `config1` field of `perf_event_attr`, in hexadecimal.
    pub config1: Option<String>,
}

/// Lists the events that have all the words in their name, PMU or description.
pub fn events(source: EventSource<'_>, words: &[String]) -> anyhow::Result<Events> {
    let tables = Tables::new(&Tables::directories())?;
    let root = match source {
        EventSource::ThisMachine => Root::live(),
        EventSource::Root(path) => Root::open(path)?,
        EventSource::Table(name) => {
            let events = search(tables.get(name)?.list("cpu"), words, None);
            return Ok(Events { events, warnings: Vec::new() });
        }
    };
    let hardware = Hardware::read(root, &tables)?;
    let mut warnings: Vec<_> =
        hardware.kinds.iter().filter_map(|kind| kind.generic_table_reason.clone()).collect();
    if hardware.kinds.is_empty() {
        let warning =
            "this machine shows no hardware counters; --cpu can still list a processor's events";
        warnings.push(warning.into());
    }
    Ok(Events { events: search(hardware.list(), words, Some(&hardware)), warnings })
}

fn search(
    listed: Vec<NamedEvent>,
    words: &[String],
    hardware: Option<&Hardware>,
) -> Vec<EventEntry> {
    // As in an event's name, `.`, `:` and `_` are equivalent.
    let normalised = |text: &str| text.to_lowercase().replace(['.', ':'], "_");
    let is_wanted = |event: &NamedEvent| {
        let text = normalised(&format!("{} {} {}", event.name, event.pmu, event.description));
        words.iter().all(|word| text.contains(&normalised(word)))
    };
    let entry = |event: NamedEvent| {
        let code = hardware.and_then(|hardware| encode(hardware, &event));
        let config = |word: usize| code.map(|code| format!("{:#x}", code.config[word]));
        EventEntry {
            name: event.name,
            pmu: event.pmu,
            description: event.description,
            r#type: code.map(|code| code.pmu_type),
            config: config(0),
            config1: config(1),
        }
    };
    listed.into_iter().filter(is_wanted).map(entry).collect()
}

fn encode(hardware: &Hardware, NamedEvent { name, pmu, .. }: &NamedEvent) -> Option<EventCode> {
    // On a hybrid processor, one name can have a different code on each core PMU.
    let needs_pmu = hardware.kinds.iter().any(|kind| kind.pmu() == pmu) && !name.contains('/');
    let text = if needs_pmu { format!("{pmu}/{name}/") } else { name.clone() };
    hardware.event(&text).ok()?.events().next().map(|event| event.code)
}
