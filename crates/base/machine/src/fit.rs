//! Fits the cost of transferring a cache line to the measured bandwidths.

use eaves_result::Level;

use crate::file::{Bandwidth, MachineFile};
use crate::names::{Kernel, KernelLines};
use crate::transfer::Transfer;

impl MachineFile {
    /// The costs per line that best explain the bandwidths of one core. The list ends before the first
    /// level that has no bandwidths. `overlaps` says whether the links work at the same time.
    pub fn fitted_transfers(&self, overlaps: bool) -> Vec<Transfer> {
        let Some(first) = self.caches.first() else { return Vec::new() };
        let cycles = |level: Level, kernel: Kernel| {
            let row = self
                .bandwidths
                .iter()
                .find(|row| row.level == level && row.cores == 1 && row.kernel == kernel)?;
            Some(
                kernel.lines().counted * first.line_bytes as f64 * self.clock_hertz
                    / row.bytes_per_second,
            )
        };
        let levels: Vec<Level> = self.levels().collect();
        let fitted = levels.iter().zip(&levels[1..]).map_while(|(&upper, &level)| {
            let sample = |row: &Bandwidth| {
                let kernel = row.kernel.known().filter(|_| row.level == level && row.cores == 1)?;
                let total = cycles(level, kernel)?;
                let above = if overlaps { 0.0 } else { cycles(upper, kernel)? };
                Some(Sample { lines: kernel.lines(), own: total - above, total })
            };
            fit(level, &self.bandwidths.iter().filter_map(sample).collect::<Vec<_>>())
        });
        [Transfer::new(Level::Cache(1))]
            .into_iter()
            .chain(fitted)
            .map(|row| Transfer { overlaps, ..row })
            .collect()
    }
}

/// The cycles that a kernel takes per line of each array, with its data in one level.
struct Sample {
    lines: KernelLines,
    /// The cycles that the transfers with this level must explain.
    own: f64,
    total: f64,
}

/// Finds the load and store costs, half- or full-duplex, with the least relative error. It sums
/// absolute errors instead of squares, so that one disturbed measurement does not pull the fit.
fn fit(level: Level, samples: &[Sample]) -> Option<Transfer> {
    let mut candidates = Vec::new();
    let mut add_candidate = |load_cycles: f64, store_cycles: f64, duplex: bool| {
        // Memory has one bus for both directions.
        let is_possible = !duplex || level != Level::Memory;
        if is_possible && load_cycles > 0.0 && load_cycles.is_finite() && store_cycles >= 0.0 {
            candidates.push(Transfer { load_cycles, store_cycles, duplex, ..Transfer::new(level) });
        }
    };
    // A fit with the least absolute error goes exactly through one or two of the samples.
    for Sample { lines: a, own: a_cycles, .. } in samples {
        add_candidate(a_cycles / a.loaded, a_cycles / a.loaded, true);
        let either = a_cycles / (a.loaded + a.written);
        add_candidate(either, either, false);
        for Sample { lines: b, own: b_cycles, .. } in
            samples.iter().filter(|it| it.lines.written > 0.0)
        {
            let load = (a_cycles * b.written - b_cycles * a.written)
                / (a.loaded * b.written - b.loaded * a.written);
            add_candidate(load, (b_cycles - load * b.loaded) / b.written, false);
            add_candidate(a_cycles / a.loaded, b_cycles / b.written, true);
        }
    }
    let error = |it: &Transfer| -> f64 {
        let relative_error = |sample: &Sample| {
            let (load, store) =
                (it.load_cycles * sample.lines.loaded, it.store_cycles * sample.lines.written);
            let cycles = if it.duplex { load.max(store) } else { load + store };
            (cycles - sample.own).abs() / sample.total
        };
        samples.iter().map(relative_error).sum()
    };
    candidates.into_iter().min_by(|a, b| error(a).total_cmp(&error(b)))
}
