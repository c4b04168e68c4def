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
