//! Estimates the conflict misses that a stride alone causes. If the rows of an array are an even
//! number of lines long, a column maps to only some of a cache's sets.

use eaves_source::gcd;

use super::footprint::{AccessGroup, AccessPattern, Reuse};

/// For strides beyond a page, the set of a line depends on the physical address of that page.
const PAGE_BYTES: i64 = 4096;

/// A set-associative cache, and the number of threads that share it.
#[derive(Debug, Clone, Copy)]
pub struct CacheSets {
    pub capacity: f64,
    pub ways: u32,
    pub sharers: u32,
}

impl AccessPattern {
    /// The fraction of the sets to which a group's footprint maps.
    fn reach(&self, group: &AccessGroup, reuse: Reuse, sets: CacheSets) -> f64 {
        let window = self.window(reuse);
        let dimensions = self.extent(group, self.line.min(8), window).dimensions;
        let way_bytes = (sets.capacity / f64::from(sets.ways)) as i64;
        let period = dimensions.iter().map(|it| it.stride).fold(gcd(way_bytes, PAGE_BYTES), gcd);
        if dimensions.is_empty() || period <= self.line {
            return 1.0;
        }
        let runs: f64 = dimensions.iter().map(|it| it.count).product();
        let run_bytes = self.lines(group, &group.members, window) * self.line as f64 / runs;
        if run_bytes == 0.0 { 1.0 } else { (run_bytes / period as f64).min(1.0) }
    }

    /// For each group, the fraction of its lines that are evicted although all would fit.
    pub(super) fn conflict_fractions(&self, reuse: Reuse, sets: CacheSets) -> Vec<f64> {
        let reaches: Vec<f64> = self.groups.iter().map(|it| self.reach(it, reuse, sets)).collect();
        if reaches.iter().all(|&reach| reach == 1.0) {
            return vec![0.0; reaches.len()];
        }
        let (ways, window) = (f64::from(sets.ways), self.window(reuse));
        let in_set = |group: &AccessGroup| {
            self.lines(group, &group.members, window) * self.line as f64 * ways / sets.capacity
        };
        // It is unknown which sets the other groups use, so they are assumed to spread evenly.
        let copies =
            |group: &AccessGroup| if group.is_common { 1.0 } else { f64::from(sets.sharers) };
        let even: f64 = self.groups.iter().map(|group| copies(group) * in_set(group)).sum();
        let lost = |(group, &reach): (&AccessGroup, &f64)| {
            let lines = even + in_set(group) * (1.0 / reach - 1.0);
            // Under LRU, a set with one line too many loses all its lines in turn.
            if reach < 1.0 { ((lines - ways) * (ways + 1.0) / lines).clamp(0.0, 1.0) } else { 0.0 }
        };
        self.groups.iter().zip(&reaches).map(lost).collect()
    }
}
