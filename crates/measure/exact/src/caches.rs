//! The caches that a run simulates, taken from this host's topology or from a machine file.

use eaves_cache::{Hierarchy, HierarchyError, Level};
use eaves_machine::MachineFile;
use eaves_topo::{Cache, CacheKind, IdSet, Machine, Root, cpuid};

/// Why caches cannot be simulated. A message about a machine file follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum CachesError {
    #[error(transparent)]
    Topology(#[from] eaves_topo::NoCpus),
    #[error("the kernel lists no caches")]
    HostHasNoCaches,
    #[error("the kernel does not give the {property} of {cache}")]
    HostLacksProperty { property: &'static str, cache: String },
    #[error("the kernel does not give the size of a cache line")]
    HostLacksLineSize,
    #[error("it lists no caches")]
    FileHasNoCaches,
    #[error("its levels differ in line size")]
    FileMixesLineSizes,
    #[error("it does not give the ways of L{level}")]
    FileLacksWays { level: u32 },
    #[error(transparent)]
    Unsupported(#[from] HierarchyError),
}

/// A cache hierarchy, with how the cores of its machine share it.
#[derive(Debug, Clone, PartialEq)]
pub struct Caches {
    /// The machine's name, for reports.
    pub name: String,
    pub hierarchy: Hierarchy,
    /// The number of cores in the whole machine.
    pub cores: usize,
    /// For each level, the CPUs of each of its instances. It is empty unless the machine is this
    /// host.
    pub instances: Vec<Vec<IdSet>>,
}

impl Caches {
    /// Reads the caches of the first CPU that this process may use.
    pub fn of_host() -> Result<Self, CachesError> {
        let machine = Machine::read(&Root::live())?;
        let cpu = machine.limits.allowed.first().unwrap_or(0);
        Self::of_topology(&machine, cpu, cpuid::has_victim_l3().unwrap_or(false))
    }

    /// Takes the caches of a machine file. By default a level is write-allocate and is not a victim
    /// cache.
    pub fn of_file(file: &MachineFile) -> Result<Self, CachesError> {
        let line_bytes = file.caches.first().ok_or(CachesError::FileHasNoCaches)?.line_bytes;
        let level = |cache: &eaves_machine::Cache| match cache.ways {
            _ if cache.line_bytes != line_bytes => Err(CachesError::FileMixesLineSizes),
            None => Err(CachesError::FileLacksWays { level: cache.level }),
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
            hierarchy: hierarchy?,
            cores: file.topology.cores as usize,
            instances: Vec::new(),
        })
    }

    /// Shrinks each shared level to one MPI rank's share, which is the fraction that `rank_cpus`
    /// are of the `job_cpus` that use that cache. The other ranks are simulated separately, and are
    /// assumed to use the caches as this one does.
    pub fn shrink_to_rank_share(
        &mut self,
        rank_cpus: &[u32],
        job_cpus: &[u32],
    ) -> Result<(), CachesError> {
        let mut levels = self.hierarchy.levels().to_vec();
        let line_bytes = self.hierarchy.line_bytes();
        for (index, level) in levels.iter_mut().enumerate().filter(|(_, level)| level.cores > 1) {
            let sharers = match self.instances.get(index) {
                Some(instances) => {
                    let is_used = |cpus: &&IdSet| rank_cpus.iter().any(|&cpu| cpus.contains(cpu));
                    let used: IdSet =
                        instances.iter().filter(is_used).flat_map(IdSet::iter).collect();
                    job_cpus.iter().filter(|&&cpu| used.contains(cpu)).count()
                }
                None => job_cpus.len().min(level.cores as usize),
            };
            if sharers > rank_cpus.len() {
                let sets = (self.hierarchy.sets(index) * rank_cpus.len() / sharers).max(1);
                level.bytes = sets as u64 * u64::from(level.ways * line_bytes);
            }
        }
        if levels != self.hierarchy.levels() {
            self.hierarchy = Hierarchy::new(line_bytes, &levels)?;
            self.name += ", in a rank's share";
        }
        Ok(())
    }

    /// Takes the caches of `cpu`, which selects the kind of core on a hybrid processor.
    pub fn of_topology(machine: &Machine, cpu: u32, victim_l3: bool) -> Result<Self, CachesError> {
        let data = || machine.caches.iter().filter(|cache| cache.kind != CacheKind::Instruction);
        let caches_of_cpu: Vec<&Cache> = data().filter(|cache| cache.cpus.contains(cpu)).collect();
        let line_bytes = caches_of_cpu.first().ok_or(CachesError::HostHasNoCaches)?.line_bytes;
        let level = |cache: &&Cache| {
            let unknown =
                |property| CachesError::HostLacksProperty { property, cache: cache.name() };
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
        let levels = caches_of_cpu.iter().map(level).collect::<Result<Vec<_>, CachesError>>()?;
        let line_bytes = line_bytes.ok_or(CachesError::HostLacksLineSize)?;
        let instances_of = |of_cpu: &&Cache| {
            data()
                .filter(|cache| cache.level == of_cpu.level)
                .map(|cache| cache.cpus.clone())
                .collect()
        };
        let instances: Vec<Vec<_>> = caches_of_cpu.iter().map(instances_of).collect();
        let cores_served =
            levels.iter().zip(&instances).map(|(level, all)| level.cores as usize * all.len());
        Ok(Self {
            name: "this host".into(),
            hierarchy: Hierarchy::new(line_bytes, &levels)?,
            cores: cores_served.max().unwrap_or(1),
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
            caches.shrink_to_rank_share(own, all).unwrap();
            caches.hierarchy.levels()[1].bytes >> 20
        };
        assert_eq!(last_level_mebibytes(&[0], &[0, 4]), 32);
        assert_eq!(last_level_mebibytes(&[0], &[0, 1, 2, 3, 4]), 8);
        assert_eq!(last_level_mebibytes(&[4, 5], &[0, 1, 2, 3, 4, 5, 6, 7]), 16);
    }
}
