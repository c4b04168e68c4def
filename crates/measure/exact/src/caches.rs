//! The caches that a run simulates: this host's, or those of a description.

use eaves_cache::{Hierarchy, Level};
use eaves_machine::MachineFile;
use eaves_topo::{Cache, CacheKind, IdSet, Machine, Root, cpuid};

#[derive(Debug, Clone, PartialEq)]
pub struct Caches {
    /// Whose they are, for reports.
    pub name: String,
    pub hierarchy: Hierarchy,
    /// In the whole machine.
    pub cores: usize,
    /// By level, the CPUs of each instance. Empty for another machine than this.
    pub instances: Vec<Vec<IdSet>>,
}

impl Caches {
    /// Those of the first CPU that this process may use. Fails with the reason.
    pub fn of_host() -> Result<Self, String> {
        let machine = Machine::read(&Root::live()).map_err(|error| error.to_string())?;
        let cpu = machine.limits.allowed.first().unwrap_or(0);
        Self::of_topology(&machine, cpu, cpuid::has_victim_l3().unwrap_or(false))
    }

    /// A policy that the file leaves out is the usual one: write-allocate, and no victim cache.
    pub fn of_file(file: &MachineFile) -> Result<Self, String> {
        let line_bytes = file.caches.first().ok_or("it lists no caches")?.line_bytes;
        let level = |cache: &eaves_machine::Cache| match cache.ways {
            _ if cache.line_bytes != line_bytes => Err("its levels differ in line size".to_owned()),
            None => Err(format!("it does not give the ways of L{}", cache.level)),
            Some(ways) => Ok(Level {
                bytes: cache.bytes,
                ways,
                cores: cache.cores,
                write_allocate: cache.write_allocate.unwrap_or(true),
                victim: cache.victim.unwrap_or(false),
            }),
        };
        let levels = file.caches.iter().map(level).collect::<Result<Vec<_>, _>>()?;
        let hierarchy = Hierarchy::new(line_bytes.try_into().unwrap_or(u32::MAX), &levels);
        Ok(Self {
            name: file.name.clone(),
            hierarchy: hierarchy.map_err(|error| error.to_string())?,
            cores: file.topology.cores as usize,
            instances: Vec::new(),
        })
    }

    /// Cuts each shared level down to the part that the CPUs `own` have among `all`. That is for a
    /// rank of a job, whose neighbours are simulated apart and taken to use the caches as it does.
    pub fn keep_share(&mut self, own: &[u32], all: &[u32]) -> Result<(), String> {
        let mut levels = self.hierarchy.levels().to_vec();
        let line_bytes = self.hierarchy.line_bytes();
        for (index, level) in levels.iter_mut().enumerate().filter(|(_, level)| level.cores > 1) {
            let sharers = match self.instances.get(index) {
                Some(instances) => {
                    let is_used = |cpus: &&IdSet| own.iter().any(|&cpu| cpus.contains(cpu));
                    let used: IdSet =
                        instances.iter().filter(is_used).flat_map(IdSet::iter).collect();
                    all.iter().filter(|&&cpu| used.contains(cpu)).count()
                }
                None => all.len().min(level.cores as usize),
            };
            if sharers > own.len() {
                let sets = (self.hierarchy.sets(index) * own.len() / sharers).max(1);
                level.bytes = sets as u64 * u64::from(level.ways * line_bytes);
            }
        }
        if levels != self.hierarchy.levels() {
            self.hierarchy =
                Hierarchy::new(line_bytes, &levels).map_err(|error| error.to_string())?;
            self.name += ", in a rank's share";
        }
        Ok(())
    }

    /// `cpu` picks the kind of core, on a processor that has two.
    pub fn of_topology(machine: &Machine, cpu: u32, victim_l3: bool) -> Result<Self, String> {
        let data = || machine.caches.iter().filter(|cache| cache.kind != CacheKind::Instruction);
        let own: Vec<&Cache> = data().filter(|cache| cache.cpus.contains(cpu)).collect();
        let line_bytes = own.first().ok_or("the kernel lists no caches")?.line_bytes;
        let level = |cache: &&Cache| {
            let unknown = |what| format!("the kernel does not give the {what} of {}", cache.name());
            let cores = machine.count(&cache.cpus, |cpu| cpu.core).unwrap_or(cache.cpus.len());
            Ok(Level {
                cores: if cache.level == 1 { 1 } else { cores as u32 },
                victim: cache.level == 3 && victim_l3,
                ..Level::new(
                    cache.bytes.ok_or_else(|| unknown("size"))?,
                    cache.ways.ok_or_else(|| unknown("associativity"))?,
                )
            })
        };
        let levels = own.iter().map(level).collect::<Result<Vec<_>, String>>()?;
        let line_bytes = line_bytes.ok_or("the kernel does not give the size of a line")?;
        let of_level = |own: &&Cache| {
            data()
                .filter(|cache| cache.level == own.level)
                .map(|cache| cache.cpus.clone())
                .collect()
        };
        let instances: Vec<Vec<_>> = own.iter().map(of_level).collect();
        let served =
            levels.iter().zip(&instances).map(|(level, all)| level.cores as usize * all.len());
        Ok(Self {
            name: "this host".into(),
            hierarchy: Hierarchy::new(line_bytes, &levels).map_err(|error| error.to_string())?,
            cores: served.max().unwrap_or(1),
            instances,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_shares_only_with_the_ranks_under_its_own_cache() {
        let last_level_mebibytes = |own: &[u32], all: &[u32]| {
            let shared = Level { cores: 4, ..Level::new(32 << 20, 16) };
            let hierarchy = Hierarchy::new(64, &[Level::new(32 << 10, 8), shared]).unwrap();
            let instances = vec![Vec::new(), vec![(0..4).collect(), (4..8).collect()]];
            let mut caches = Caches { name: String::new(), hierarchy, cores: 8, instances };
            caches.keep_share(own, all).unwrap();
            caches.hierarchy.levels()[1].bytes >> 20
        };
        assert_eq!(last_level_mebibytes(&[0], &[0, 4]), 32);
        assert_eq!(last_level_mebibytes(&[0], &[0, 1, 2, 3, 4]), 8);
        assert_eq!(last_level_mebibytes(&[4, 5], &[0, 1, 2, 3, 4, 5, 6, 7]), 16);
    }
}
