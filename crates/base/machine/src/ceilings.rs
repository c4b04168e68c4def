//! The roofs that a machine file gives.

use crate::{Bandwidth, MachineFile, Peak};
use eaves_result::{Level, Precision};

impl Bandwidth {
    /// All bytes that move, write-allocates included.
    pub fn traffic(&self) -> f64 {
        self.traffic_bytes_per_second.unwrap_or(self.bytes_per_second)
    }
}

impl MachineFile {
    /// From L1 to memory.
    pub fn levels(&self) -> impl Iterator<Item = Level> {
        self.caches.iter().map(|cache| Level::Cache(cache.level)).chain([Level::Memory])
    }

    /// The fastest mix of instructions on one core, in one ISA or in any.
    pub fn best_peak(&self, precision: Precision, isa: Option<&str>) -> Option<&Peak> {
        let fits = |peak: &&Peak| {
            peak.cores == 1 && peak.precision == precision && isa.is_none_or(|isa| peak.isa == isa)
        };
        self.peaks
            .iter()
            .filter(fits)
            .max_by(|a, b| a.flops_per_second.total_cmp(&b.flops_per_second))
    }

    /// The most FLOP/s that some cores reach.
    pub fn peak_roof(&self, precision: Precision, cores: u32) -> Option<f64> {
        let peaks = self.peaks.iter().filter(|peak| peak.precision == precision);
        at_core_count(peaks.map(|peak| (peak.cores, peak.flops_per_second)), cores)
    }

    /// The most bytes per second that any kernel moves in a level, write-allocates included.
    pub fn bandwidth_roof(&self, level: Level, cores: u32) -> Option<f64> {
        let rows = self.bandwidths.iter().filter(|row| row.level == level);
        at_core_count(rows.map(|row| (row.cores, row.traffic())), cores)
    }
}

/// Between two measured counts, an upper bound: what the lower one gives if it scales perfectly,
/// but no more than the higher one gives. Beyond the largest count there is no figure.
fn at_core_count(rows: impl Iterator<Item = (u32, f64)> + Clone, cores: u32) -> Option<f64> {
    let best = |count| rows.clone().filter(|row| row.0 == count).map(|row| row.1).reduce(f64::max);
    let counts = rows.clone().map(|row| row.0);
    let above = best(counts.clone().filter(|&count| count >= cores).min()?)?;
    let below = counts.filter(|&count| count <= cores).max();
    let scaled = below.and_then(|count| Some(best(count)? * f64::from(cores) / f64::from(count)));
    Some(scaled.map_or(above, |scaled| scaled.min(above)))
}
