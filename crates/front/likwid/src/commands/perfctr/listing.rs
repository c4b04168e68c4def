//! What `likwid-perfctr` prints without counting: `-a`, `-H`, `-e`, `-E` and `-i`.

use std::collections::BTreeSet;

use anyhow::ensure;
use eaves_pmu::{Hardware, Tables};

use crate::counting::Host;
use crate::layout::{MISSING, RULE, joined, printable};
use crate::messages::warn;
use crate::processor::{self, Processor};
use crate::sets::{self, CUSTOM, EventSet, Source};

struct CounterKind {
    name: &'static str,
    count: u32,
    about: &'static str,
}

/// The counters that `-e` lists. Any other name works too, because the kernel assigns the real
/// ones.
const COUNTERS: [CounterKind; 3] = [
    CounterKind { name: "FIXC", count: 3, about: "Fixed counters" },
    CounterKind {
        name: "PMC",
        count: 8,
        about: "Core-local general purpose counters, EDGEDETECT|THRESHOLD|INVERT|KERNEL",
    },
    CounterKind { name: "PWR", count: 4, about: "Energy/Power counters (RAPL)" },
];

pub fn groups(host: &Host) -> String {
    let names = host.library.names();
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let line = |name: &String| match host.library.find(name) {
        Ok(set) => Some(format!("{:>width$}\t{}\n", printable(name), printable(&set.short))),
        Err(error) => {
            warn(format_args!("{error:#}"));
            None
        }
    };
    format!("Group name\tDescription\n{RULE}{}", names.iter().filter_map(line).collect::<String>())
}

pub fn help(host: &Host, groups: &[&str]) -> anyhow::Result<String> {
    ensure!(!groups.is_empty(), "-H describes the group of -g");
    let sets = host.find(groups)?;
    ensure!(sets.iter().all(|set| set.name != CUSTOM), "-H describes a group, not an event string");
    sets.iter().flat_map(|set| &set.undefined).for_each(warn);
    let text =
        |set: &EventSet| if set.long.is_empty() { set.short.clone() } else { set.long.clone() };
    Ok(sets.iter().map(|set| format!("Group {}:\n{}\n", set.name, text(set))).collect())
}

pub fn events(search: Option<&str>) -> anyhow::Result<String> {
    let hardware = Hardware::live()?;
    let of_cores = hardware.kinds.iter().flat_map(|kind| {
        kind.table.list(kind.pmu()).into_iter().filter(|event| event.pmu == kind.pmu())
    });
    let names = of_cores.map(|event| event.name.to_uppercase().replace([':', '.'], "_"));
    let wanted = search.unwrap_or_default().to_uppercase();
    let names: BTreeSet<String> =
        names.chain(sets::known_names()).filter(|it| it.contains(&wanted)).collect();
    let lines: Vec<String> = names.iter().filter_map(|name| event_line(name, &hardware)).collect();
    let is_usable = |name| search.is_none() || lines.iter().any(|it| it.trim_end().ends_with(name));
    let counters = COUNTERS.iter().filter(|kind| is_usable(kind.name)).flat_map(
        |&CounterKind { name, count, about }| {
            (0..count).map(move |index| format!("{name}{index}, {about}\n"))
        },
    );
    let counters: Vec<String> = counters.collect();
    let (count, lines) = (lines.len(), lines.concat());
    Ok(match search {
        Some(search) => format!(
            "Found {count} event(s) with search key {search}:\n{lines}\nUsable counter(s) for above event(s):\n{}",
            counters.concat()
        ),
        None => format!(
            "This architecture has {} counters.\nCounter tags(name, type<, options>):\n{}\n\n\n\
             This architecture has {count} events.\nEvent tags (tag, id, umask, counters<, options>):\n{lines}",
            counters.len(),
            counters.concat()
        ),
    })
}

/// Returns `None` for an event that cannot be counted here.
fn event_line(name: &str, hardware: &Hardware) -> Option<String> {
    let set = EventSet::of_string(&format!("{name}:PMC0")).ok()?;
    let translation = set.translate(hardware);
    let codes = match &translation.sources[0] {
        Source::Event(event) => {
            let config = hardware.event_as_spelt(event).ok()?.events().next()?.code.config[0];
            format!("{:#X}, {:#X}", config & 0xff | config >> 24 & 0xf00, config >> 8 & 0xff)
        }
        source @ Source::Quantities(_) => {
            let is_available = |name: &&str| {
                eaves_count::Quantity::named(name)
                    .is_some_and(|it| it.needs_no_counters() || it.has_events_on(hardware))
            };
            source.figures().iter().all(is_available).then(|| format!("{MISSING}, {MISSING}"))?
        }
        _ => return None,
    };
    Some(format!("{name}, {codes}, {}\n", if name.contains("ENERGY") { "PWR" } else { "PMC" }))
}

pub fn processor(processor: &Processor) -> anyhow::Result<String> {
    let [family, model, stepping] = processor.numbers();
    let fields = [
        ("name", processor.name.clone()),
        ("type", processor.kind.into()),
        ("clock", processor::clock_text(processor::clock())),
        ("family", family),
        ("model", model),
        ("short", processor.short_name.into()),
        ("stepping", stepping),
        ("features", processor.features()),
        ("arch", std::env::consts::ARCH.into()),
    ];
    let fields = fields.map(|(label, value)| format!("CPU {label}:\t{value}\n")).concat();
    let tables = Tables::new(&Tables::directories())?.all()?;
    let titles = joined(tables.iter().map(|table| format!("\t{}\n", table.title)), "");
    Ok(format!("{RULE}{fields}{RULE}Processors with tables of events:\n{titles}\n"))
}
