//! Lists the placements of some threads that a machine can tell apart.

use std::collections::BTreeMap;

use eaves_text::counted;
use eaves_topo::{CoreKind, Cpu, Machine, transpose};

use crate::setting::{Kind, Setting};

/// Each allowed core's hardware threads. Neighbours are adjacent, and performance cores come first.
pub fn cores(machine: &Machine) -> Vec<Vec<u32>> {
    let mut cores = machine.cores_in(&machine.limits.allowed);
    cores.sort_by_key(|core| machine.cpu(core[0]).and_then(|it| it.kind));
    cores
}

/// One thread on each core, followed by their siblings.
pub fn compact(machine: &Machine) -> Vec<u32> {
    transpose(&cores(machine)).concat()
}

/// Takes cores from each domain in turn.
fn scattered(machine: &Machine, cpus: &[u32], domain: fn(&Cpu) -> Option<u32>) -> Vec<u32> {
    let mut domains = BTreeMap::<_, Vec<u32>>::new();
    cpus.iter()
        .for_each(|&id| domains.entry(machine.cpu(id).and_then(domain)).or_default().push(id));
    transpose(&Vec::from_iter(domains.into_values())).concat()
}

/// How many of the CPUs share each resource. Placements with the same signature are equivalent.
fn signature(machine: &Machine, cpus: &[u32]) -> [Vec<usize>; 5] {
    let resources: [fn(&Cpu) -> Option<u32>; 5] =
        [|it| it.socket, |it| it.numa, |it| it.llc, |it| it.core, |it| it.kind.map(|it| it as u32)];
    resources.map(|resource| {
        let mut users = BTreeMap::<_, usize>::new();
        cpus.iter()
            .for_each(|&id| *users.entry(machine.cpu(id).and_then(resource)).or_default() += 1);
        let mut counts = Vec::from_iter(users.into_values());
        counts.sort_unstable();
        counts
    })
}

pub fn pinned(kind: Kind, cpus: &[u32], how: &str) -> Setting {
    let label = format!("{}, {how}", counted(cpus.len(), "thread"));
    Setting { threads: Some(cpus.len()), cpus: cpus.to_vec(), ..Setting::new(kind, label) }
}

fn performance_cores(machine: &Machine) -> Vec<u32> {
    let is_fast = |id: &u32| machine.cpu(*id).and_then(|it| it.kind) == Some(CoreKind::Performance);
    cores(machine).iter().map(|core| core[0]).filter(is_fast).collect()
}

/// Only a processor with two kinds of core has a better place for one thread.
pub fn for_one_thread(machine: &Machine) -> Option<Setting> {
    let fast = performance_cores(machine);
    Some(pinned(Kind::Placement, fast.get(..1)?, "on a performance core"))
        .filter(|_| fast.len() < cores(machine).len())
}

/// The placements for a program that now runs this many threads, the most promising first.
pub fn for_threads(machine: &Machine, threads: usize) -> Vec<Setting> {
    let (cores, all) = (cores(machine), compact(machine));
    let first = &all[..cores.len()];
    let by_cache = scattered(machine, first, |it| it.llc);
    let by_node = scattered(machine, &by_cache, |it| it.numa);
    // Threads that fill every core leave no choice of cores.
    let fewer = if threads < cores.len() { threads } else { cores.len() / 2 };
    let options = [
        (first.to_vec(), "one on each core"),
        (cores.concat(), "on all SMT siblings"),
        (performance_cores(machine), "on the performance cores"),
        (by_node[..fewer].to_vec(), "scattered"),
        (first[..fewer].to_vec(), "compact"),
        (by_cache[..fewer].to_vec(), "spread over the caches"),
        (cores.concat().into_iter().take(threads).collect(), "packed on siblings"),
    ];
    let mut known = Vec::new();
    let is_new = |(cpus, _): &(Vec<u32>, &str)| {
        let own = signature(machine, cpus);
        let is_new = cpus.len() > 1 && !known.contains(&own);
        known.push(own);
        is_new
    };
    options
        .into_iter()
        .filter(is_new)
        .map(|(cpus, how)| pinned(Kind::Placement, &cpus, how))
        .collect()
}
