//! A machine file, with the gaps filled that the models can fill.

use eaves_machine::{MachineFile, Transfer};
use eaves_result::Level;

#[derive(Debug, Clone, Copy)]
pub struct Cache {
    pub bytes: u64,
    pub ways: Option<u32>,
    pub cores: u32,
    pub write_allocate: bool,
    pub victim: bool,
}

#[derive(Debug, Clone)]
pub struct Processor {
    pub file: MachineFile,
    pub line_bytes: u64,
    /// Never empty.
    pub caches: Vec<Cache>,
    /// What had to be assumed, as sentences.
    pub notes: Vec<String>,
}

impl Processor {
    /// Fails with the reason.
    pub fn new(mut file: MachineFile) -> Result<Self, String> {
        let line_bytes = file.caches.first().ok_or("it lists no caches")?.line_bytes;
        if file.caches.iter().any(|cache| cache.line_bytes != line_bytes)
            || !(8..=4096).contains(&line_bytes)
        {
            return Err("its caches must all have one line size, from 8 B to 4 KiB".into());
        }
        let mut notes = Vec::new();
        if file.transfers.is_empty() {
            file.transfers = file.fitted_transfers(false);
            if file.transfers.len() > 1 {
                notes.push("The machine file has no transfers. They are fitted to its bandwidths, and taken not to overlap.".into());
            }
        }
        let cache = |row: &eaves_machine::Cache| {
            // A measurement is coarse, so it wins only where the claim is far off, as in a virtual machine.
            let measured = row
                .measured_bytes
                .filter(|seen| !(row.bytes / 2 + 1..=row.bytes * 2).contains(seen));
            notes.extend(measured.map(|_| {
                format!(
                    "L{} is taken at its measured size, which is far from the claimed one. For data of a size between the two, a prediction may be far off.",
                    row.level
                )
            }));
            Cache {
                bytes: measured.unwrap_or(row.bytes),
                ways: row.ways,
                cores: row.cores,
                write_allocate: row.write_allocate.unwrap_or(true),
                victim: row.victim.unwrap_or(false) && row.level > 1,
            }
        };
        Ok(Self { caches: file.caches.iter().map(cache).collect(), file, line_bytes, notes })
    }

    /// The level with this index: 0 is L1, and the one after the last cache is memory.
    pub fn level(&self, index: usize) -> Level {
        if index < self.caches.len() { Level::Cache(index as u32 + 1) } else { Level::Memory }
    }

    /// Such as `L1-L2`, for the way out of the cache with this index.
    pub fn link_name(&self, index: usize) -> String {
        format!("{}-{}", self.level(index), self.level(index + 1))
    }

    pub fn transfer(&self, index: usize) -> Option<&Transfer> {
        self.file.transfers.iter().find(|row| row.level == self.level(index))
    }

    /// Whether the rate of the link to the level with this index holds in both directions at once.
    pub fn is_duplex(&self, index: usize) -> bool {
        self.transfer(index).is_some_and(|row| row.duplex && row.rate.is_some())
    }

    /// How many of some neighbouring cores share one instance of a cache.
    pub fn sharers(&self, index: usize, cores: u32) -> u32 {
        cores.min(self.caches[index].cores)
    }

    /// The bytes that those cores can keep in a level and above. A victim cache adds to the level above it.
    pub fn capacity(&self, index: usize, cores: u32) -> f64 {
        let own = self.caches[index].bytes as f64;
        let Some(above) = index.checked_sub(1) else { return own };
        let instances =
            f64::from(self.sharers(index, cores)) / f64::from(self.sharers(above, cores));
        let held_above = self.capacity(above, cores) * instances;
        if self.caches[index].victim { own + held_above } else { own.max(held_above) }
    }

    pub fn socket_cores(&self) -> u32 {
        self.file.topology.cores.div_ceil(self.file.topology.sockets)
    }
}
