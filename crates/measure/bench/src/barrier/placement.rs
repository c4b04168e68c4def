//! The sets of CPUs between which synchronisation costs differently.

use eaves_topo::{Cpu, IdSet};

use crate::Host;

#[derive(Debug, Clone, PartialEq)]
pub struct Placement {
    pub name: &'static str,
    /// Or what the machine lacks for it.
    pub cpus: Result<Vec<u32>, &'static str>,
}

/// For each level, two threads that meet only there, and then all of its cores.
pub fn placements(host: &Host) -> Vec<Placement> {
    let machine = &host.machine;
    let groups = |key: fn(&Cpu) -> Option<u32>| {
        machine.group_by(|cpu| key(cpu).filter(|_| cpu.allowed)).into_values()
    };
    // Within the first group that has them, two CPUs of different parts, and one CPU of each core.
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
            "no core shows two allowed CPUs",
            spanning(Box::new(groups(|cpu| cpu.core)), |cpu| Some(cpu.id)),
        ),
        (
            "shared cache",
            "no two allowed cores are known to share a cache",
            spanning(Box::new(groups(|cpu| cpu.llc)), |cpu| cpu.core),
        ),
        (
            "socket",
            "no socket has allowed cores under two last-level caches",
            spanning(Box::new(groups(|cpu| cpu.socket)), |cpu| cpu.llc.or(cpu.core)),
        ),
        (
            "across sockets",
            "the allowed CPUs are on one socket",
            spanning(everything, |cpu| cpu.socket),
        ),
    ];
    let placements = levels.into_iter().flat_map(|(name, lack, found)| match found {
        None => vec![Placement { name, cpus: Err(lack) }],
        Some([pair, all]) => {
            let all = Some(all).filter(|all| all.len() > 2);
            [pair].into_iter().chain(all).map(|cpus| Placement { name, cpus: Ok(cpus) }).collect()
        }
    });
    placements.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tests::two_sockets;

    #[test]
    fn each_level_has_a_pair_and_all_its_cores() {
        let found: Vec<_> = placements(&two_sockets())
            .into_iter()
            .map(|each| (each.name, each.cpus.ok()))
            .collect();
        let expected = [
            ("SMT siblings", Some(vec![0, 8])),
            ("shared cache", Some(vec![0, 1])),
            ("shared cache", Some(vec![0, 1, 2, 3])),
            ("socket", None),
            ("across sockets", Some(vec![0, 4])),
            ("across sockets", Some((0..8).collect())),
        ];
        assert_eq!(found, expected);
    }
}
