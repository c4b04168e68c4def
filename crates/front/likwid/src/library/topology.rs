//! Answers the calls about the topology, NUMA nodes and CPU expressions. The fields are in the
//! order in which `crates/front/liblikwid/c/topology.c` reads them.

use anyhow::{Context, ensure};
use eaves_control::freq::Clocks;
use eaves_topo::{CacheKind, Cpu, IdSet, Machine, Root};

use super::wire::{Answer, Question};
use crate::processor::Processor;
use crate::topology::{CacheLevel, Topology};
use crate::{control, cpus};

/// The features, in the order of their bits in `featureFlags`.
const FEATURES: &str = "SSE3 MMX SSE SSE2 MONITOR ACPI RDTSCP VMX EIST TM TM2 AES RDRAND SSSE \
    SSE4.1 SSE4.2 SSE4A AVX FMA AVX2 RTM HLE HTT RDSEED AVX512 SWP VFP NEON EDSP VFPV3 VFPV4 TLS FP";

/// Reads the next argument as the number of an online CPU.
pub fn cpu_of<'m>(machine: &'m Machine, question: &mut Question) -> anyhow::Result<&'m Cpu> {
    online(machine, question.number()?)
}

pub fn online(machine: &Machine, id: u32) -> anyhow::Result<&Cpu> {
    let online = &machine.limits.online;
    machine.cpu(id).with_context(|| format!("there is no CPU {id}; online are {online}"))
}

/// Reads a list of CPUs, and returns their NUMA nodes.
pub fn nodes_of(machine: &Machine, question: &mut Question) -> anyhow::Result<IdSet> {
    let node =
        |id| online(machine, id)?.numa.with_context(|| format!("CPU {id} has no known node"));
    question.list()?.into_iter().map(node).collect()
}

/// The version of Intel's PMU, the number of general-purpose counters, their width, and the number
/// of fixed counters.
fn pmu_properties(processor: &Processor) -> [u32; 4] {
    let leaf = eaves_topo::cpuid::leaf(0xa, 0).filter(|_| processor.is_intel());
    leaf.map_or([0; 4], |[eax, .., edx]| [eax & 255, eax >> 8 & 255, eax >> 16 & 255, edx & 31])
}

fn with_processor(answer: Answer, machine: &Machine) -> Answer {
    let (root, processor) = (Root::live(), Processor::of(machine));
    let numbers = processor.identity.as_ref().map_or([0; 5], |it| match it.vendor.as_str() {
        "arm" => [8, 0, it.stepping, it.family, it.model],
        _ => [it.family, it.model, it.stepping, 0, 0],
    });
    let features = processor.features();
    let bits = FEATURES.split(' ').enumerate();
    let bits = bits.filter(|(_, name)| features.split(' ').any(|has| has == *name));
    let is_shared =
        |name: &str| ["uncore_", "amd_l3", "amd_df"].iter().any(|it| name.starts_with(it));
    let shared_units = root.list("sys/bus/event_source/devices", is_shared).unwrap_or_default();
    let has_turbo = Clocks::read(&root).turbo.is_some();
    (answer.all(numbers).all(pmu_properties(&processor)))
        .all([has_turbo, processor.is_intel(), !shared_units.is_empty()].map(u8::from))
        .and(bits.map(|(bit, _)| 1u64 << bit).sum::<u64>())
        .all([&features, &processor.name, processor.kind, processor.short_name])
        .and(std::env::consts::ARCH)
}

/// LIKWID's structs cannot say "unknown", so an unknown id has all bits set and any other unknown
/// value is 0.
pub fn topology(machine: &Machine) -> Answer {
    let topology = Topology::of(machine);
    let answer = with_processor(Answer::default(), machine).all([
        machine.limits.allowed.len(),
        topology.sockets.len(),
        topology.cores_per_socket.unwrap_or(0),
        topology.threads_per_core.unwrap_or(0),
        machine.group_by(|cpu| cpu.die).len(),
    ]);
    let answer = answer.each(topology.threads, |answer, it| {
        let ids =
            [Some(it.id), it.thread, it.core, it.socket, Some(it.is_available.into()), it.die];
        answer.all(ids.map(|id| id.unwrap_or(u32::MAX)))
    });
    answer.each(topology.caches, |answer, CacheLevel { cache, sets, is_inclusive, .. }| {
        let [ways, line] = [cache.ways, cache.line_bytes].map(|it| it.map(u64::from));
        let kind = if cache.kind == CacheKind::Data { 1 } else { 3 };
        (answer.all([cache.level, kind]))
            .all([ways, sets, line, cache.bytes].map(Option::unwrap_or_default))
            .all([cache.cpus.len(), is_inclusive.unwrap_or(false).into()])
    })
}

pub fn nodes(machine: &Machine) -> Answer {
    Answer::default().each(Topology::of(machine).numa_domains, |answer, node| {
        (answer.and(node.id))
            .all([node.total_bytes, node.free_bytes].map(|bytes| bytes.unwrap_or(0) >> 10))
            .list(node.cpus.into_iter().filter(|&cpu| machine.limits.allowed.contains(cpu)))
            .list(node.distances)
    })
}

pub fn domains(machine: &Machine) -> Answer {
    let domains = cpus::domains(machine);
    let count = |letter| domains.iter().filter(|(name, _)| name.starts_with(letter)).count();
    let [sockets, caches] = [count('S'), count('C')];
    let (threads, cores) = (machine.cpus.len(), machine.cores_in(&machine.limits.online).len());
    let each = |all: usize, parts| all.checked_div(parts).unwrap_or(0);
    let counts = [
        sockets,
        count('M'),
        each(threads, sockets),
        caches,
        each(cores, caches),
        each(threads, caches),
    ];
    Answer::default().all(counts).each(&domains, |answer, (name, cpus)| {
        answer.and(name).and(machine.cores_in(&cpus.iter().copied().collect()).len()).list(cpus)
    })
}

/// Answers `cpustr_to_cpulist`, `nodestr_to_nodelist` and `sockstr_to_socklist`.
pub fn select(machine: &Machine, question: &mut Question) -> anyhow::Result<Answer> {
    let (text, room) = (question.text()?, question.number::<usize>()?);
    let indices = |known: IdSet, noun| {
        let ids = control::ids_by_index(&text, &known, noun)?;
        let index = |id| known.iter().take_while(|&other| other != id).count() as u32;
        anyhow::Ok(ids.into_iter().map(index).collect())
    };
    let ids: Vec<u32> = match question.function.as_str() {
        "nodestr_to_nodelist" => indices(control::nodes(machine), "NUMA domain")?,
        "sockstr_to_socklist" => indices(control::sockets(machine), "socket")?,
        _ => cpus::select(machine, &text)?,
    };
    ensure!(ids.len() <= room, "{text:?} selects {}, and the array has room for {room}", ids.len());
    Ok(Answer::default().list(ids))
}
