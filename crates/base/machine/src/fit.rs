//! What the measured bandwidths say about the cost of a line.

use crate::{Bandwidth, MachineFile, Transfer};
use eaves_result::Level;

/// What a kernel moves while it advances by one line in each array.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub loaded: f64,
    pub written_back: f64,
    /// Those that its rate counts.
    pub counted: f64,
}

pub(crate) fn lines_of(kernel: &str) -> Option<Lines> {
    let (loaded, written_back, counted) = match kernel {
        "load" => (1.0, 0.0, 1.0),
        "store" => (1.0, 1.0, 1.0),
        "update" => (1.0, 1.0, 2.0),
        "copy" => (2.0, 1.0, 2.0),
        "daxpy" => (2.0, 1.0, 3.0),
        "stream" => (3.0, 1.0, 3.0),
        "triad" => (4.0, 1.0, 4.0),
        _ => return None,
    };
    Some(Lines { loaded, written_back, counted })
}

impl MachineFile {
    /// The cores of one NUMA node.
    pub fn node_cores(&self) -> u32 {
        self.topology.cores.div_ceil(self.topology.numa_nodes)
    }

    /// The most memory traffic of one node, in bytes per second, of the kernels whose share of
    /// write-backs is nearest to `written_share`. Also gives how many cores were tried.
    pub fn saturated_bandwidth(&self, written_share: f64) -> Option<(f64, u32)> {
        let rows = self
            .bandwidths
            .iter()
            .filter(|row| row.level == Level::Memory && row.cores <= self.node_cores());
        let distance = |row: &Bandwidth| {
            lines_of(&row.kernel).map(|lines| {
                (lines.written_back / (lines.loaded + lines.written_back) - written_share).abs()
            })
        };
        let nearest = rows.clone().filter_map(distance).reduce(f64::min)?;
        let similar = rows.filter(|row| distance(row) == Some(nearest));
        similar
            .map(|row| (row.traffic(), row.cores))
            .reduce(|best, next| (best.0.max(next.0), best.1.max(next.1)))
    }

    /// The costs per line that best explain the bandwidths of one core. It ends at the first level
    /// for which there are none.
    pub fn fitted_transfers(&self, overlaps: bool) -> Vec<Transfer> {
        let Some(first) = self.caches.first() else { return Vec::new() };
        let cycles = |level: Level, kernel: &str| {
            let row = self
                .bandwidths
                .iter()
                .find(|row| row.level == level && row.cores == 1 && row.kernel == kernel)?;
            Some(
                lines_of(kernel)?.counted * first.line_bytes as f64 * self.clock_hertz
                    / row.bytes_per_second,
            )
        };
        let levels: Vec<Level> = self.levels().collect();
        let fitted = levels.windows(2).map_while(|pair| {
            let sample = |row: &Bandwidth| {
                let whole = cycles(pair[1], &row.kernel)
                    .filter(|_| row.level == pair[1] && row.cores == 1)?;
                let above = if overlaps { 0.0 } else { cycles(pair[0], &row.kernel)? };
                Some(Sample { lines: lines_of(&row.kernel)?, own: whole - above, whole })
            };
            fit(pair[1], &self.bandwidths.iter().filter_map(sample).collect::<Vec<_>>())
        });
        [Transfer::new(Level::Cache(1))]
            .into_iter()
            .chain(fitted)
            .map(|row| Transfer { overlaps, ..row })
            .collect()
    }
}

/// Cycles of a kernel in a level.
struct Sample {
    lines: Lines,
    /// Those that this level's transfers must explain.
    own: f64,
    whole: f64,
}

/// Of the simple explanations, the one with the least relative error. Sums of absolute errors are
/// used, so that one disturbed measurement does not pull the fit.
fn fit(level: Level, samples: &[Sample]) -> Option<Transfer> {
    let mut candidates = Vec::new();
    let mut offer = |load_cycles: f64, store_cycles: f64, duplex: bool| {
        // Memory has one bus for both directions.
        let is_possible = !duplex || level != Level::Memory;
        if is_possible && load_cycles > 0.0 && load_cycles.is_finite() && store_cycles >= 0.0 {
            candidates.push(Transfer { load_cycles, store_cycles, duplex, ..Transfer::new(level) });
        }
    };
    // The best such fit goes exactly through one or two of the samples.
    for Sample { lines: a, own: a_cycles, .. } in samples {
        offer(a_cycles / a.loaded, a_cycles / a.loaded, true);
        let either = a_cycles / (a.loaded + a.written_back);
        offer(either, either, false);
        for Sample { lines: b, own: b_cycles, .. } in
            samples.iter().filter(|it| it.lines.written_back > 0.0)
        {
            let load = (a_cycles * b.written_back - b_cycles * a.written_back)
                / (a.loaded * b.written_back - b.loaded * a.written_back);
            offer(load, (b_cycles - load * b.loaded) / b.written_back, false);
            offer(a_cycles / a.loaded, b_cycles / b.written_back, true);
        }
    }
    let error = |it: &Transfer| -> f64 {
        let of = |sample: &Sample| {
            let (load, store) =
                (it.load_cycles * sample.lines.loaded, it.store_cycles * sample.lines.written_back);
            let cycles = if it.duplex { load.max(store) } else { load + store };
            (cycles - sample.own).abs() / sample.whole
        };
        samples.iter().map(of).sum()
    };
    candidates.into_iter().min_by(|a, b| error(a).total_cmp(&error(b)))
}
