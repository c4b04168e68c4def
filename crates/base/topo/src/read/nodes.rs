//! Reads the NUMA nodes with their CPUs, memory and distances.

use std::collections::HashSet;

use eaves_result::IdSet;

use super::files::{non_empty_list, numbered, or_else_read, parsed};
use crate::machine::Node;
use crate::root::Root;
use crate::unknown::{FileError, FileErrorKind, Unknowns};

const NODES: &str = "sys/devices/system/node";
const MEMORY: &str = "the memory of a node";
const MEMBERSHIP: &str = "the node of a CPU";

pub fn read(
    root: &Root,
    online: &IdSet,
    is_one_socket: bool,
    unknowns: &mut Unknowns,
) -> Vec<Node> {
    let ids = numbered(root, NODES, "node").and_then(|ids| match ids.is_empty() {
        true => Err(FileError::new(NODES, FileErrorKind::Empty)),
        false => Ok(ids),
    });
    let Some(ids) = unknowns.required("NUMA nodes", ids) else {
        // A kernel built without NUMA has no nodes, so a single socket counts as one node.
        let whole = is_one_socket.then(|| Node {
            id: 0,
            cpus: Some(online.clone()),
            memory_bytes: unknowns.required(MEMORY, memory(root, "proc/meminfo")),
            distances: None,
        });
        return whole.into_iter().collect();
    };
    let possible = non_empty_list(root, &format!("{NODES}/possible")).unwrap_or_default();
    let mut placed = HashSet::new();
    let mut nodes = Vec::new();
    for id in ids.iter() {
        let dir = format!("{NODES}/node{id}");
        let cpus =
            cpus(root, &dir).map(|cpus| cpus.intersection(online)).and_then(|cpus| {
                match cpus.iter().any(|cpu| placed.contains(&cpu)) {
                    true => {
                        Err(FileError::new(&format!("{dir}/cpulist"), FileErrorKind::Contradictory))
                    }
                    false => Ok(cpus),
                }
            });
        let cpus = unknowns.required("the CPUs of a node", cpus);
        placed.extend(cpus.iter().flat_map(IdSet::iter));
        let row = parsed(root, &format!("{dir}/distance"), |text| distances(text, &ids, &possible));
        nodes.push(Node {
            id,
            cpus,
            memory_bytes: unknowns.required(MEMORY, memory(root, &format!("{dir}/meminfo"))),
            distances: unknowns.required("the distances of a node", row),
        });
    }
    if nodes.iter().all(|node| node.cpus.is_some()) {
        for cpu in online.iter().filter(|cpu| !placed.contains(cpu)) {
            unknowns.add(
                MEMBERSHIP,
                FileError::new(&format!("{NODES}/node*/cpu{cpu}"), FileErrorKind::Missing),
            );
        }
    }
    nodes
}

/// Tries the mask first, because a truncated list would look like a node without CPUs.
fn cpus(root: &Root, dir: &str) -> Result<IdSet, FileError> {
    or_else_read(parsed(root, &format!("{dir}/cpumap"), IdSet::from_mask), || {
        non_empty_list(root, &format!("{dir}/cpulist"))
    })
}

fn memory(root: &Root, path: &str) -> Result<u64, FileError> {
    let line = root.lines(path, |line| line.contains("MemTotal:"));
    let line = line.map_err(|error| FileError::io(path, &error))?;
    let bytes = || {
        let kibibytes = line.split_once("MemTotal:")?.1.trim().strip_suffix("kB")?;
        kibibytes.trim().parse::<u64>().ok()?.checked_mul(1024).filter(|&bytes| bytes < 1 << 56)
    };
    bytes().ok_or_else(|| FileError::new(path, FileErrorKind::Garbled))
}

/// Parses a row of distances. It has an entry per node, or per possible node if some went offline.
fn distances(text: &str, ids: &IdSet, possible: &IdSet) -> Option<Vec<u32>> {
    let row: Vec<u32> =
        text.split_whitespace().map(|word| word.parse().ok()).collect::<Option<_>>()?;
    if row.len() == ids.len() {
        return Some(row);
    }
    let kept = possible.iter().zip(&row).filter(|(id, _)| ids.contains(*id));
    (row.len() == possible.len() && ids.is_subset(possible))
        .then(|| kept.map(|(_, d)| *d).collect())
}
