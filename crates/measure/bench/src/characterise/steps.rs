//! Finds the cache sizes in a curve of latency against working-set size, without the reported sizes.

use eaves_result::statistics::median;

/// Two plateaus whose latencies differ by less than this factor belong to one level.
pub const MIN_RISE: f64 = 1.5;
/// A working set fits into a cache until its latency has risen by this fraction of the step to the
/// next plateau.
pub const CAPACITY_THRESHOLD: f64 = 0.25;

#[derive(Clone, Copy)]
pub struct LatencyAtSize {
    pub bytes: u64,
    pub seconds: f64,
}

/// Returns the largest size that each level holds. A level without a step is `None`. The curve cannot
/// tell which level is missing, so it is assumed to be the last.
pub fn find(curve: &[LatencyAtSize], levels: usize) -> Vec<Option<u64>> {
    let logs: Vec<f64> = curve.iter().map(|it| it.seconds.ln()).collect();
    let sizes = |steps: usize| {
        let starts = plateau_starts(&logs, steps + 1)?;
        let ends = starts[1..].iter().copied().chain([curve.len()]);
        let heights: Vec<f64> = starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| median(logs[start..end].iter().copied()).exp())
            .collect();
        let held = |step: usize| {
            let (low, high) = (heights[step], heights[step + 1]);
            // A plateau must span a doubling of the size, or it is only the slope between two levels.
            let flat =
                curve.iter().filter(|it| (low / 1.25..low * 1.25).contains(&it.seconds)).count();
            let last =
                curve.iter().rfind(|it| it.seconds <= low + CAPACITY_THRESHOLD * (high - low));
            last.filter(|_| high >= MIN_RISE * low && flat >= 4).map(|it| it.bytes)
        };
        (0..steps).map(held).collect::<Option<Vec<u64>>>()
    };
    let found = (1..=levels).rev().find_map(sizes).unwrap_or_default();
    (0..levels).map(|level| found.get(level).copied()).collect()
}

/// A division of the values into consecutive runs.
#[derive(Clone, Default)]
struct Segmentation {
    /// The sum of the squared distances from each run's mean.
    cost: f64,
    starts: Vec<usize>,
}

/// Finds the least-squares division of the values into `plateaus` runs, by dynamic programming.
fn plateau_starts(values: &[f64], plateaus: usize) -> Option<Vec<usize>> {
    let scatter = |run: &[f64]| {
        let mean = run.iter().sum::<f64>() / run.len() as f64;
        run.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    // `best[n]` is the best division so far of the first n values.
    let mut best: Vec<Option<Segmentation>> = vec![None; values.len() + 1];
    best[0] = Some(Segmentation::default());
    for _ in 0..plateaus {
        let ending_at = |end: usize| {
            let options = (0..end).filter_map(|start| {
                let Segmentation { cost, starts } = best[start].as_ref()?;
                Some(Segmentation {
                    cost: cost + scatter(&values[start..end]),
                    starts: [&starts[..], &[start]].concat(),
                })
            });
            options.min_by(|a, b| a.cost.total_cmp(&b.cost))
        };
        best = (0..=values.len()).map(ending_at).collect();
    }
    best.pop()?.map(|segmentation| segmentation.starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Models caches with random replacement, whose hit rate is proportional to their size.
    fn curve(caches: &[(u64, f64)], memory: f64) -> Vec<LatencyAtSize> {
        let sizes =
            (12..28).flat_map(|power| (4..8).map(move |quarters| (1u64 << power) / 4 * quarters));
        let latency = |bytes: u64| {
            caches.iter().rev().fold(memory, |miss, &(size, hit)| {
                let share = (size as f64 / bytes as f64).min(1.0);
                share * hit + (1.0 - share) * miss
            })
        };
        sizes.map(|bytes| LatencyAtSize { bytes, seconds: latency(bytes) }).collect()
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
