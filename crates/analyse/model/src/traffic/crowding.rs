//! Conflict misses that a stride alone causes: a column of an array whose rows are an even number of
//! lines long reaches only a part of a cache's sets.

use eaves_source::gcd;

use super::analytic::Reuse;
use super::footprint::{Group, Shape};

/// Beyond a page, the set of a line depends on where the kernel put that page.
const PAGE_BYTES: i64 = 4096;

#[derive(Debug, Clone, Copy)]
pub struct Sets {
    pub capacity: f64,
    pub ways: u32,
    pub sharers: u32,
}

impl Shape {
    /// The share of the sets that a group reaches while some data is kept.
    fn reach(&self, group: &Group, reuse: Reuse, sets: Sets) -> f64 {
        let window = self.window(reuse);
        let (_, _, dimensions) = self.sweep(group, self.line.min(8), window);
        let way_bytes = (sets.capacity / f64::from(sets.ways)) as i64;
        let period = dimensions.iter().map(|it| it.0).fold(gcd(way_bytes, PAGE_BYTES), gcd);
        if dimensions.is_empty() || period <= self.line {
            return 1.0;
        }
        let runs: f64 = dimensions.iter().map(|it| it.1).product();
        let run_bytes = self.lines(group, &group.members, window) * self.line as f64 / runs;
        if run_bytes == 0.0 { 1.0 } else { (run_bytes / period as f64).min(1.0) }
    }

    /// For each group, the share of its lines that are lost although all would fit.
    pub fn crowding(&self, reuse: Reuse, sets: Sets) -> Vec<f64> {
        let reaches: Vec<f64> = self.groups.iter().map(|it| self.reach(it, reuse, sets)).collect();
        if reaches.iter().all(|&reach| reach == 1.0) {
            return vec![0.0; reaches.len()];
        }
        let (ways, window) = (f64::from(sets.ways), self.window(reuse));
        let in_set = |group: &Group| {
            self.lines(group, &group.members, window) * self.line as f64 * ways / sets.capacity
        };
        // Which sets the other groups take is not known, so they count as spread evenly.
        let copies = |group: &Group| if group.is_common { 1.0 } else { f64::from(sets.sharers) };
        let even: f64 = self.groups.iter().map(|group| copies(group) * in_set(group)).sum();
        let lost = |(group, &reach): (&Group, &f64)| {
            let lines = even + in_set(group) * (1.0 / reach - 1.0);
            // A set with one line too many loses them all, one after another.
            if reach < 1.0 { ((lines - ways) * (ways + 1.0) / lines).clamp(0.0, 1.0) } else { 0.0 }
        };
        self.groups.iter().zip(&reaches).map(lost).collect()
    }

    /// The lines that are loaded and written back on top, per iteration, if `reuses` should all hold.
    pub fn conflicts(&self, reuses: &[Reuse], sets: Sets, write_allocate: bool) -> [f64; 2] {
        let mut extra = vec![[0.0; 2]; self.groups.len()];
        for pair in reuses.windows(2) {
            let lost = self.crowding(pair[1], sets);
            for ((group, extra), lost) in self.groups.iter().zip(&mut extra).zip(lost) {
                let moved = |reuse| self.moved_by(group, reuse, sets.sharers, write_allocate)[0];
                let [before, now] =
                    if lost > 0.0 { [pair[0], pair[1]].map(moved) } else { [[0.0; 2]; 2] };
                *extra = [0, 1].map(|way| lost * (before[way] + extra[way] - now[way]).max(0.0));
            }
        }
        [0, 1].map(|way| extra.iter().map(|it| it[way]).sum())
    }
}
