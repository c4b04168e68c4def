//! `likwid-genTopoCfg`: writes the topology to a file as keys and values.

use eaves_result::Problem;
use eaves_topo::CacheKind;

use crate::command::{Command, Renderers};
use crate::layout;
use crate::options::{Flag, Options};
use crate::processor::{self, Processor};
use crate::topology::Topology;

pub const COMMAND: Command = Command {
    name: "genTopoCfg",
    about: "Writes the topology as lines of keys and values. eaves itself never reads them.",
    flags: &[Flag::value(&["o", "output"], "<file>", "The file to write")],
    takes_program: false,
    run,
};

#[derive(Default)]
struct Lines {
    text: String,
}

impl Lines {
    /// Adds a line for each entry whose value is known.
    fn add<const N: usize>(&mut self, prefix: &str, entries: [(&str, Option<impl ToString>); N]) {
        for (key, value) in entries {
            self.text
                .extend(value.map(|value| format!("{prefix} {key} = {}\n", value.to_string())));
        }
    }
}

fn run(options: &Options, _: &Renderers) -> anyhow::Result<u8> {
    let path = options.value("o").ok_or(Problem::fixed(
        "eaves needs no topology file, and does not touch LIKWID's file in /etc",
        "name a file with -o",
    ))?;
    let destination = eaves_output::Destination::file(path.as_ref())?;
    let machine = crate::cpus::machine()?;
    let (topology, mut lines) = (Topology::of(&machine), Lines::default());
    add_processor(&mut lines, &Processor::of(&machine));
    add_threads_and_caches(&mut lines, &topology);
    add_numa_domains(&mut lines, &topology);
    layout::print(&format!("Writing new topology file {path}\n"))?;
    destination.write_or_drop(lines.text.as_bytes())?;
    Ok(0)
}

fn add_processor(lines: &mut Lines, processor: &Processor) {
    let identity = processor.identity.as_ref();
    let texts = [
        ("osname", processor.name.clone()),
        ("name", processor.kind.into()),
        ("short_name", processor.short_name.into()),
        ("architecture", std::env::consts::ARCH.into()),
        ("features", processor.features()),
    ];
    lines.add("cpuid_info", texts.map(|(key, text)| (key, Some(text))));
    let numbers = [
        ("family", identity.map(|it| it.family)),
        ("model", identity.map(|it| it.model)),
        ("stepping", identity.map(|it| it.stepping)),
        ("isIntel", Some(processor.is_intel().into())),
        ("clock", processor::clock().map(|hertz| hertz as u64)),
    ];
    lines.add("cpuid_info", numbers);
}

fn add_threads_and_caches(lines: &mut Lines, topology: &Topology) {
    let counts = [
        ("numHWThreads", Some(topology.threads.len())),
        ("numSockets", Some(topology.sockets.len())),
        ("numCoresPerSocket", topology.cores_per_socket),
        ("numThreadsPerCore", topology.threads_per_core),
        ("numCacheLevels", Some(topology.caches.len())),
    ];
    lines.add("cpuid_topology", counts);
    for (index, it) in topology.threads.iter().enumerate() {
        let ids = [
            ("threadId", it.thread),
            ("coreId", it.core),
            ("dieId", it.die),
            ("packageId", it.socket),
            ("apicId", Some(it.id)),
        ];
        lines.add(&format!("cpuid_topology threadPool {index}"), ids);
    }
    for level in &topology.caches {
        let cache = &level.cache;
        let prefix = format!("cpuid_topology cacheLevels {}", cache.level);
        let kind = if cache.kind == CacheKind::Data { "DATACACHE" } else { "UNIFIEDCACHE" };
        lines.add(&prefix, [("type", Some(kind))]);
        let numbers = [
            ("associativity", cache.ways.map(u64::from)),
            ("sets", level.sets),
            ("lineSize", cache.line_bytes.map(u64::from)),
            ("size", cache.bytes),
            ("threads", Some(cache.cpus.len() as u64)),
            ("inclusive", level.is_inclusive.map(u64::from)),
        ];
        lines.add(&prefix, numbers);
    }
}

fn add_numa_domains(lines: &mut Lines, topology: &Topology) {
    lines.add("numa_info", [("numberOfNodes", Some(topology.numa_domains.len()))]);
    for (number, domain) in (1..).zip(&topology.numa_domains) {
        let prefix = format!("numa_info nodes {number}");
        let numbers = [
            ("id", Some(domain.id.into())),
            ("totalMemory", domain.total_bytes.map(|bytes| bytes / 1024)),
            ("freeMemory", domain.free_bytes.map(|bytes| bytes / 1024)),
            ("numberOfProcessors", Some(domain.cpus.len() as u64)),
            ("numberOfDistances", Some(domain.distances.len() as u64)),
        ];
        lines.add(&prefix, numbers);
        for (index, distance) in (0..).zip(&domain.distances) {
            lines.add(&prefix, [(&format!("distances {index}"), Some(distance))]);
        }
        for (index, cpu) in (1..).zip(&domain.cpus) {
            lines.add(&prefix, [(&format!("processors {index}"), Some(cpu))]);
        }
    }
}
