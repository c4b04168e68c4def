//! Chooses sets of CPUs at each level of the topology, since the cost of a barrier depends on it.

use eaves_topo::{Cpu, IdSet};

use crate::Host;

/// The CPUs of one barrier measurement, named after the level of the topology that they span.
#[derive(Debug, Clone, PartialEq)]
pub struct Placement {
    pub name: &'static str,
    pub cpus: Vec<u32>,
}

/// A level of the topology that the allowed CPUs do not span.
#[derive(Debug, Clone, PartialEq)]
pub struct MissingPlacement {
    pub name: &'static str,
    pub cause: &'static str,
}

#[derive(Debug, Default)]
pub struct Placements {
    pub usable: Vec<Placement>,
    pub missing: Vec<MissingPlacement>,
}

/// For each level, chooses two CPUs that share only that level, and then one CPU of each of its cores.
pub fn placements(host: &Host) -> Placements {
    let machine = &host.machine;
    let groups = |key: fn(&Cpu) -> Option<u32>| {
        machine.group_by(|cpu| key(cpu).filter(|_| cpu.allowed)).into_values()
    };
    // Finds the first group that has two different parts, and returns a CPU from each of those, and
    // then one CPU of each of the group's cores.
    let spanning = |mut groups: Box<dyn Iterator<Item = IdSet>>, part: fn(&Cpu) -> Option<u32>| {
        groups.find_map(|group| {
            let part_of = |id| machine.cpu(id).and_then(part);
            let first = group.first()?;
            let other = group
                .iter()
                .find(|&id| part_of(id).zip(part_of(first)).is_some_and(|(a, b)| a != b))?;
            Some([vec![first, other], host.one_per_core(&group)])
        })
    };
    let everything = Box::new([machine.limits.allowed.clone()].into_iter());
    let levels = [
        (
            "SMT siblings",
            "no core has two allowed CPUs",
            spanning(Box::new(groups(|cpu| cpu.core)), |cpu| Some(cpu.id)),
        ),
        (
            "shared cache",
            "no two allowed cores are known to share a cache",
            spanning(Box::new(groups(|cpu| cpu.llc)), |cpu| cpu.core),
        ),
        (
            "socket",
            "no socket has allowed cores in two different last-level caches",
            spanning(Box::new(groups(|cpu| cpu.socket)), |cpu| cpu.llc.or(cpu.core)),
        ),
        (
            "across sockets",
            "the allowed CPUs are on one socket",
            spanning(everything, |cpu| cpu.socket),
        ),
    ];
    let mut placements = Placements::default();
    for (name, cause, found) in levels {
        let Some([pair, all]) = found else {
            placements.missing.push(MissingPlacement { name, cause });
            continue;
        };
        let sets = [pair].into_iter().chain(Some(all).filter(|all| all.len() > 2));
        placements.usable.extend(sets.map(|cpus| Placement { name, cpus }));
    }
    placements
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tests::two_sockets;

    #[test]
    fn each_level_has_a_pair_and_all_its_cores() {
        let Placements { usable, missing } = placements(&two_sockets());
        let expected = [
            ("SMT siblings", vec![0, 8]),
            ("shared cache", vec![0, 1]),
            ("shared cache", vec![0, 1, 2, 3]),
            ("across sockets", vec![0, 4]),
            ("across sockets", (0..8).collect()),
        ];
        assert_eq!(usable, expected.map(|(name, cpus)| Placement { name, cpus }));
        assert!(missing.iter().map(|placement| placement.name).eq(["socket"]));
    }
}
