//! Reads how the CPUs are grouped into cores, clusters, dies and sockets.

use std::collections::{BTreeMap, HashSet};

use eaves_result::IdSet;

use super::files::{CPUS, MAX_COPIES_TRIED, or_else_read, sharing_cpus, value};
use super::membership::{Membership, membership};
use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind, Unknowns};

fn topology(cpu: u32) -> String {
    format!("{CPUS}/cpu{cpu}/topology")
}

/// The kernel writes -1 for an id that the firmware did not give.
fn id(root: &Root, cpu: u32, name: &str) -> Result<Option<u32>, FileError> {
    value::<i64>(root, &format!("{}/{name}", topology(cpu))).map(|id| id.try_into().ok())
}

/// Partitions the CPUs by the sibling sets in the files `names`, reading one CPU of each set. A CPU
/// whose own files are damaged is still placed if a sibling lists it.
fn partition(
    root: &Root,
    online: &IdSet,
    names: &[&str],
    mut unplaced: impl FnMut(FileError),
) -> Vec<IdSet> {
    let (mut groups, mut placed, mut failures) = (Vec::new(), HashSet::new(), Vec::new());
    for cpu in online.iter() {
        if placed.contains(&cpu) {
            continue;
        }
        let dir = topology(cpu);
        let read =
            |name: &str| sharing_cpus(root, &dir, [&format!("{name}_list"), name], cpu, online);
        let found = names[1..]
            .iter()
            .fold(read(names[0]), |found, name| or_else_read(found, || read(name)));
        match found {
            Ok(group) if group.iter().any(|other| placed.contains(&other)) => {
                failures.push((
                    cpu,
                    FileError::new(&format!("{dir}/{}", names[0]), FileErrorKind::Contradictory),
                ));
            }
            Ok(group) => {
                placed.extend(group.iter());
                groups.push(group);
            }
            Err(failure) => failures.push((cpu, failure)),
        }
    }
    failures.into_iter().filter(|(cpu, _)| !placed.contains(cpu)).for_each(|(_, f)| unplaced(f));
    groups
}

/// Maps each CPU to the kernel's socket id, or to a number from 0 if the kernel has no ids.
pub fn sockets(root: &Root, online: &IdSet, unknowns: &mut Unknowns) -> Membership {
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
        match unknowns.required(WHAT, package(cpu)) {
            Some(Some(socket)) if has_kernel_ids => drop(sockets.insert(cpu, socket)),
            Some(_) => unknowns.add(
                WHAT,
                FileError::new(&format!("{}/core_siblings", topology(cpu)), FileErrorKind::Garbled),
            ),
            None => {}
        }
    }
    sockets
}

/// A socket that the kernel does not divide into dies counts as one die.
pub fn dies(
    root: &Root,
    online: &IdSet,
    sockets: &Membership,
    unknowns: &mut Unknowns,
) -> Vec<IdSet> {
    if has_level(root, online, "die_id") {
        return partition(root, online, &["die_cpus"], |failure| {
            unknowns.add("the die of a CPU", failure)
        });
    }
    let mut dies: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    sockets.iter().for_each(|(&cpu, &socket)| dies.entry(socket).or_default().push(cpu));
    dies.into_values().map(IdSet::from_iter).collect()
}

pub fn clusters(root: &Root, online: &IdSet, unknowns: &mut Unknowns) -> Vec<IdSet> {
    if !has_level(root, online, "cluster_id") {
        return Vec::new();
    }
    partition(root, online, &["cluster_cpus"], |failure| {
        unknowns.add("the cluster of a CPU", failure)
    })
}

/// Whether the kernel knows a topology level. If not, its id is missing or -1, and its CPU set is
/// meaningless.
fn has_level(root: &Root, online: &IdSet, id_name: &str) -> bool {
    let mut is_damaged = false;
    for cpu in online.iter().take(MAX_COPIES_TRIED) {
        match id(root, cpu, id_name) {
            Ok(id) => return id.is_some(),
            Err(failure) => is_damaged |= failure.cause != FileErrorKind::Missing,
        }
    }
    is_damaged
}

/// With `has_compute_units`, the kernel lists the two cores of an AMD compute unit as SMT threads,
/// so they are split again.
pub fn cores(
    root: &Root,
    online: &IdSet,
    has_compute_units: bool,
    unknowns: &mut Unknowns,
) -> Vec<IdSet> {
    let names = ["thread_siblings", "core_cpus"];
    let cores =
        partition(root, online, &names, |failure| unknowns.add("the core of a CPU", failure));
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
