//! Finds where each cache ends in a curve of latency against size, without the claimed sizes.

use crate::estimate::quantile;

/// Plateaus that differ by less are one level.
pub const LEAST_RISE: f64 = 1.5;
/// A cache holds a working set until latency has gone this far towards the next plateau.
pub const HELD_UNTIL: f64 = 0.25;

/// For each of so many levels, the largest size that it holds. A level that does not show is `None`,
/// and as the curve cannot say which is missing, that is taken to be the last.
pub fn find(curve: &[(u64, f64)], levels: usize) -> Vec<Option<u64>> {
    let logs: Vec<f64> = curve.iter().map(|(_, seconds)| seconds.ln()).collect();
    let sizes = |steps: usize| {
        let starts = plateau_starts(&logs, steps + 1)?;
        let ends = starts[1..].iter().copied().chain([curve.len()]);
        let heights: Vec<f64> = starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| quantile(logs[start..end].iter().copied(), 0.5).exp())
            .collect();
        let held = |step: usize| {
            let (low, high) = (heights[step], heights[step + 1]);
            // A slope between two levels is no level: a plateau spans at least a doubling.
            let flat = curve
                .iter()
                .filter(|(_, seconds)| (low / 1.25..low * 1.25).contains(seconds))
                .count();
            let last =
                curve.iter().rfind(|(_, seconds)| *seconds <= low + HELD_UNTIL * (high - low));
            last.filter(|_| high >= LEAST_RISE * low && flat >= 4).map(|&(bytes, _)| bytes)
        };
        (0..steps).map(held).collect::<Option<Vec<u64>>>()
    };
    let found = (1..=levels).rev().find_map(sizes).unwrap_or_default();
    (0..levels).map(|level| found.get(level).copied()).collect()
}

/// Cuts the values into runs so that their squared distances from each run's mean are least.
fn plateau_starts(values: &[f64], plateaus: usize) -> Option<Vec<usize>> {
    let scatter = |run: &[f64]| {
        let mean = run.iter().sum::<f64>() / run.len() as f64;
        run.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    // For each length of the front part, the best cuts of it so far and their cost.
    let mut best: Vec<Option<(f64, Vec<usize>)>> = vec![None; values.len() + 1];
    best[0] = Some((0.0, Vec::new()));
    for _ in 0..plateaus {
        let ending_at = |end: usize| {
            let options = (0..end).filter_map(|start| {
                let (cost, starts) = best[start].as_ref()?;
                Some((cost + scatter(&values[start..end]), [&starts[..], &[start]].concat()))
            });
            options.min_by(|a, b| a.0.total_cmp(&b.0))
        };
        best = (0..=values.len()).map(ending_at).collect();
    }
    best.pop()?.map(|(_, starts)| starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Caches with random replacement, which hit in proportion to their size.
    fn curve(caches: &[(u64, f64)], memory: f64) -> Vec<(u64, f64)> {
        let sizes =
            (12..28).flat_map(|power| (4..8).map(move |quarters| (1u64 << power) / 4 * quarters));
        let latency = |bytes: u64| {
            caches.iter().rev().fold(memory, |miss, &(size, hit)| {
                let share = (size as f64 / bytes as f64).min(1.0);
                share * hit + (1.0 - share) * miss
            })
        };
        sizes.map(|bytes| (bytes, latency(bytes))).collect()
    }

    #[test]
    fn steps_are_found_within_a_third() {
        let caches = [(48 << 10, 1.5), (2 << 20, 5.0), (20 << 20, 30.0)];
        for (found, (size, _)) in find(&curve(&caches, 110.0), 3).into_iter().zip(caches) {
            assert!((size..=size * 4 / 3).contains(&found.unwrap()), "{found:?} for {size}");
        }
    }

    #[test]
    fn a_level_that_is_not_there_gets_no_size() {
        let found = find(&curve(&[(32 << 10, 1.0), (1 << 20, 4.0)], 90.0), 3);
        assert_eq!((found[0].is_some(), found[1].is_some(), found[2]), (true, true, None));
        assert_eq!(find(&curve(&[], 90.0), 2), [None, None]);
    }
}
