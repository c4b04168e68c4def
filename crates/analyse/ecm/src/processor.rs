//! The processor as the models see it: a machine file with defaults for what it leaves out.

use eaves_machine::{MachineFile, Transfer};
use eaves_result::Level;

/// Why a machine file cannot be used for modelling.
#[derive(Debug, thiserror::Error)]
pub enum ProcessorError {
    #[error("it lists no caches")]
    NoCaches,
    #[error("its caches must all have the same line size, from 8 B to 4 KiB")]
    LineSize,
}

/// One level of the cache hierarchy.
#[derive(Debug, Clone, Copy)]
pub struct Cache {
    pub bytes: u64,
    pub ways: Option<u32>,
    /// The number of cores that share one instance.
    pub cores: u32,
    pub write_allocate: bool,
    pub victim: bool,
}

/// A machine file, and the cache hierarchy that the models derive from it.
#[derive(Debug, Clone)]
pub struct Processor {
    pub file: MachineFile,
    pub line_bytes: u64,
    /// The caches from L1 outwards. There is at least one.
    pub caches: Vec<Cache>,
    /// Sentences that say what had to be assumed.
    pub notes: Vec<String>,
}

impl Processor {
    pub fn new(mut file: MachineFile) -> Result<Self, ProcessorError> {
        let line_bytes = file.caches.first().ok_or(ProcessorError::NoCaches)?.line_bytes;
        if file.caches.iter().any(|cache| cache.line_bytes != line_bytes)
            || !(8..=4096).contains(&line_bytes)
        {
            return Err(ProcessorError::LineSize);
        }
        let mut notes = Vec::new();
        if file.transfers.is_empty() {
            file.transfers = file.fitted_transfers(false);
            if file.transfers.len() > 1 {
                notes.push("The machine file has no transfer rates. They are fitted to its bandwidths, and assumed not to overlap.".into());
            }
        }
        let cache = |row: &eaves_machine::Cache| {
            // The measured size is coarse, so it is used only if the reported size is far off, as in
            // a virtual machine.
            let measured = row
                .measured_bytes
                .filter(|seen| !(row.bytes / 2 + 1..=row.bytes * 2).contains(seen));
            notes.extend(measured.map(|_| {
                format!(
"The model uses the measured size of L{}, which is far from its reported size. For a working set between the two, a prediction may be far off.",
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

    /// The machine file's row for transfers from the level with this index.
    pub fn transfer(&self, index: usize) -> Option<&Transfer> {
        self.file.transfer(self.level(index))
    }

    /// Whether the rate of the link to the level with this index holds in both directions at once.
    pub fn is_duplex(&self, index: usize) -> bool {
        self.transfer(index).is_some_and(Transfer::has_duplex_rate)
    }

    /// The number of cores that share one instance of a cache, when `cores` adjacent cores are in use.
    pub fn sharers(&self, index: usize, cores: u32) -> u32 {
        cores.min(self.caches[index].cores)
    }

    /// The bytes that the sharers of a cache can keep in it and in the levels above. A victim cache
    /// adds its size to that of the level above.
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
