//! How CPUs are grouped into cores, clusters, dies and sockets.

use std::collections::{BTreeMap, HashSet};

use super::files::{COPIES_TRIED, CPUS, either, sharers, value};
use super::{Membership, membership};
use crate::gaps::{Cause, Fault, Gaps};
use crate::{IdSet, Root};

fn topology(cpu: u32) -> String {
    format!("{CPUS}/cpu{cpu}/topology")
}

/// The kernel writes -1 for an id that the firmware did not give.
fn id(root: &Root, cpu: u32, name: &str) -> Result<Option<u32>, Fault> {
    value::<i64>(root, &format!("{}/{name}", topology(cpu))).map(|id| id.try_into().ok())
}

/// Splits the CPUs by the sets that the files `names` give, asking one CPU of each set. A CPU whose
/// own files are damaged still gets its place if a sibling names it.
fn partition(
    root: &Root,
    online: &IdSet,
    names: &[&str],
    mut unplaced: impl FnMut(Fault),
) -> Vec<IdSet> {
    let (mut groups, mut placed, mut faults) = (Vec::new(), HashSet::new(), Vec::new());
    for cpu in online.iter() {
        if placed.contains(&cpu) {
            continue;
        }
        let dir = topology(cpu);
        let read = |name: &str| sharers(root, &dir, [&format!("{name}_list"), name], cpu, online);
        let found =
            names[1..].iter().fold(read(names[0]), |found, name| either(found, || read(name)));
        match found {
            Ok(group) if group.iter().any(|other| placed.contains(&other)) => {
                faults
                    .push((cpu, Fault::new(&format!("{dir}/{}", names[0]), Cause::Contradictory)));
            }
            Ok(group) => {
                placed.extend(group.iter());
                groups.push(group);
            }
            Err(fault) => faults.push((cpu, fault)),
        }
    }
    faults.into_iter().filter(|(cpu, _)| !placed.contains(cpu)).for_each(|(_, f)| unplaced(f));
    groups
}

/// The kernel's socket ids, or numbers from 0 where it has none.
pub fn sockets(root: &Root, online: &IdSet, gaps: &mut Gaps) -> Membership {
    const WHAT: &str = "the socket of a CPU";
    let package = |cpu| id(root, cpu, "physical_package_id");
    let groups = partition(root, online, &["core_siblings", "package_cpus"], drop);
    let ids: Option<Vec<u32>> =
        groups.iter().map(|cpus| cpus.iter().find_map(|cpu| package(cpu).ok())?).collect();
    let ids = ids.filter(|ids| ids.iter().collect::<HashSet<_>>().len() == ids.len());
    let has_kernel_ids = ids.is_some();
    let mut sockets = membership(
        ids.unwrap_or_else(|| (0..).take(groups.len()).collect()).into_iter().zip(&groups),
    );
    for cpu in online.iter() {
        if sockets.contains_key(&cpu) {
            continue;
        }
        match gaps.required(WHAT, package(cpu)) {
            Some(Some(socket)) if has_kernel_ids => drop(sockets.insert(cpu, socket)),
            Some(_) => gaps
                .add(WHAT, Fault::new(&format!("{}/core_siblings", topology(cpu)), Cause::Garbled)),
            None => {}
        }
    }
    sockets
}

/// A socket that is not divided is one die.
pub fn dies(root: &Root, online: &IdSet, sockets: &Membership, gaps: &mut Gaps) -> Vec<IdSet> {
    if has_level(root, online, "die_id") {
        return partition(root, online, &["die_cpus"], |fault| gaps.add("the die of a CPU", fault));
    }
    let mut dies: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    sockets.iter().for_each(|(&cpu, &socket)| dies.entry(socket).or_default().push(cpu));
    dies.into_values().map(IdSet::from_iter).collect()
}

pub fn clusters(root: &Root, online: &IdSet, gaps: &mut Gaps) -> Vec<IdSet> {
    if !has_level(root, online, "cluster_id") {
        return Vec::new();
    }
    partition(root, online, &["cluster_cpus"], |fault| gaps.add("the cluster of a CPU", fault))
}

/// Kernels that do not know a level have no id for it, or -1, beside a set that means nothing.
fn has_level(root: &Root, online: &IdSet, id_name: &str) -> bool {
    let mut is_damaged = false;
    for cpu in online.iter().take(COPIES_TRIED) {
        match id(root, cpu, id_name) {
            Ok(id) => return id.is_some(),
            Err(fault) => is_damaged |= fault.cause != Cause::Missing,
        }
    }
    is_damaged
}

/// With `has_compute_units`, the kernel lists the two cores of a unit as threads of one core.
pub fn cores(root: &Root, online: &IdSet, has_compute_units: bool, gaps: &mut Gaps) -> Vec<IdSet> {
    let names = ["thread_siblings", "core_cpus"];
    let cores = partition(root, online, &names, |fault| gaps.add("the core of a CPU", fault));
    if !has_compute_units {
        return cores;
    }
    let split = |unit: IdSet| {
        let ids: Option<IdSet> = unit.iter().map(|cpu| id(root, cpu, "core_id").ok()?).collect();
        match ids.is_some_and(|ids| ids.len() == unit.len()) {
            true => unit.iter().map(|cpu| IdSet::from_iter([cpu])).collect(),
            false => vec![unit],
        }
    };
    cores.into_iter().flat_map(split).collect()
}
