//! Numbers groups of CPUs, such as cores or dies, and maps each CPU to its group.

use std::collections::HashMap;

use eaves_result::IdSet;

/// A map from each CPU to the number of its group.
pub type Membership = HashMap<u32, u32>;

pub fn membership<'a>(groups: impl Iterator<Item = (u32, &'a IdSet)>) -> Membership {
    groups.flat_map(|(number, cpus)| cpus.iter().map(move |cpu| (cpu, number))).collect()
}

/// Numbers the groups from 0, ordered by socket and then by first CPU.
pub fn numbered_by_socket(groups: &[IdSet], sockets: &Membership) -> Membership {
    let mut groups: Vec<&IdSet> = groups.iter().collect();
    groups.sort_by_key(|cpus| cpus.first().map(|first| (sockets.get(&first), first)));
    membership((0..).zip(groups))
}
