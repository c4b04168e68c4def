//! Collects the labelled fields of `likwid-topology`, independently of the output format.

use eaves_topo::CacheKind;

use crate::layout::{MISSING, joined};
use crate::processor::Processor;
use crate::row;
use crate::topology::{CacheLevel, NumaDomain, Topology};

const MEBIBYTE: u64 = 1 << 20;

pub enum Value {
    One(String),
    /// A list of CPUs, which text shows in brackets.
    Cpus(Vec<u32>),
    Groups(Vec<Vec<u32>>),
    Numbers(Vec<u32>),
}

pub type Fields = Vec<(String, Value)>;

pub struct Sections {
    pub info: Fields,
    pub counts: Fields,
    /// The table of hardware threads, whose first row is the heading.
    pub threads: Vec<Vec<String>>,
    pub sockets: Fields,
    /// The number and the fields of each cache level.
    pub caches: Vec<(u32, Fields)>,
    /// The id and the fields of each NUMA domain.
    pub numa_domains: Vec<(u32, Fields)>,
}

fn known(value: Option<impl ToString>) -> String {
    value.map_or(MISSING.into(), |value| value.to_string())
}

fn field(label: &str, value: Option<impl ToString>) -> (String, Value) {
    (format!("{label}:"), Value::One(known(value)))
}

/// Formats a cache's size. As in LIKWID, `kB` and `MB` are powers of 1024 here.
pub fn cache_size(bytes: Option<u64>) -> String {
    known(bytes.map(|bytes| match bytes {
        ..MEBIBYTE => format!("{} kB", bytes as f64 / 1024.0),
        _ => format!("{} MB", bytes as f64 / MEBIBYTE as f64),
    }))
}

/// Formats a memory size with six significant digits.
fn memory_size(bytes: u64) -> String {
    let size = bytes as f64 / MEBIBYTE as f64;
    let scale = 10f64.powi((5 - size.max(1.0).log10() as i32).max(0));
    format!("{} MB", (size * scale).round() / scale)
}

fn cache_fields(level: &CacheLevel, with_details: bool) -> Fields {
    let cache = &level.cache;
    let mut fields =
        vec![field("Level", Some(cache.level)), field("Size", Some(cache_size(cache.bytes)))];
    if with_details {
        let kind = if cache.kind == CacheKind::Data { "Data cache" } else { "Unified cache" };
        let policy = level.is_inclusive.map(|is| if is { "Inclusive" } else { "Non Inclusive" });
        fields.extend([
            field("Type", Some(kind)),
            field("Associativity", cache.ways),
            field("Number of sets", level.sets),
            field("Cache line size", cache.line_bytes),
            field("Cache type", policy),
            field("Shared by threads", Some(cache.cpus.len())),
        ]);
    }
    fields.push(("Cache groups:".into(), Value::Groups(level.groups.clone())));
    fields
}

fn numa_fields(domain: &NumaDomain) -> Fields {
    vec![
        field("Domain", Some(domain.id)),
        ("Processors:".into(), Value::Cpus(domain.cpus.clone())),
        ("Distances:".into(), Value::Numbers(domain.distances.clone())),
        field("Free memory", domain.free_bytes.map(memory_size)),
        field("Total memory", domain.total_bytes.map(memory_size)),
    ]
}

impl Sections {
    pub fn of(
        processor: &Processor,
        clock: Option<String>,
        topology: &Topology,
        with_details: bool,
    ) -> Self {
        let [.., stepping] = processor.numbers();
        let mut info = vec![
            field("CPU name", Some(&processor.name)),
            field("CPU type", Some(processor.kind)),
            field("CPU stepping", Some(stepping)),
        ];
        info.extend(clock.map(|clock| field("CPU clock", Some(clock))));
        let threads = topology.threads.iter().map(|it| {
            let [thread, core, die, socket] = [it.thread, it.core, it.die, it.socket].map(known);
            row![it.id, thread, core, die, socket, if it.is_available { "*" } else { "" }]
        });
        let heading = row!["HWThread", "Thread", "Core", "Die", "Socket", "Available"];
        let sockets = topology.sockets.iter();
        let caches = topology.caches.iter();
        Self {
            info,
            counts: vec![
                field("Sockets", Some(topology.sockets.len()).filter(|&count| count > 0)),
                field("Cores per socket", topology.cores_per_socket),
                field("Threads per core", topology.threads_per_core),
            ],
            threads: [heading].into_iter().chain(threads).collect(),
            sockets: (sockets
                .map(|it| (format!("Socket {}:", it.id), Value::Cpus(it.cores.concat()))))
            .collect(),
            caches: caches.map(|it| (it.cache.level, cache_fields(it, with_details))).collect(),
            numa_domains: topology.numa_domains.iter().map(|it| (it.id, numa_fields(it))).collect(),
        }
    }
}

impl Value {
    pub fn text(&self) -> String {
        let bracketed = |cpus: &Vec<u32>| format!("( {} )", joined(cpus, " "));
        match self {
            Self::One(text) => text.clone(),
            Self::Cpus(cpus) => bracketed(cpus),
            Self::Groups(groups) => joined(groups.iter().map(bracketed), " "),
            Self::Numbers(numbers) => joined(numbers, " "),
        }
    }

    pub fn cells(&self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text.clone()],
            Self::Cpus(all) | Self::Numbers(all) => all.iter().map(u32::to_string).collect(),
            Self::Groups(groups) => groups.iter().map(|group| joined(group, " ")).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_their_fractions_and_never_get_an_exponent() {
        assert_eq!([48 << 10, 1280 << 10].map(|it| cache_size(Some(it))), ["48 kB", "1.25 MB"]);
        assert_eq!([24_681_188 << 10, 2 << 40].map(memory_size), ["24102.7 MB", "2097152 MB"]);
    }
}
