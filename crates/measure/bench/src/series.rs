//! Chooses the sizes and thread counts of sweeps, and finds where a scaling curve saturates.

/// Returns `points` sizes in a geometric progression from `first` to `last`.
pub fn sizes(first: u64, last: u64, points: usize) -> Vec<u64> {
    let ratio = last as f64 / first as f64;
    let size =
        |n| (first as f64 * ratio.powf(n as f64 / (points.max(2) - 1) as f64)).round() as u64;
    let mut sizes: Vec<u64> = (0..points).map(size).collect();
    sizes.dedup();
    sizes
}

/// Returns every count up to 16, then eight counts per doubling, and always the maximum.
pub fn thread_counts(max_threads: usize) -> Vec<usize> {
    (1..=max_threads)
        .filter(|&count| count == max_threads || count.ilog2() < 3 + 1 + count.trailing_zeros())
        .collect()
}

/// The throughput with one number of threads.
#[derive(Debug, Clone, Copy)]
pub struct ScalingStep {
    pub threads: usize,
    pub rate: f64,
}

/// Finds the fewest threads that reach 95% of the highest rate. Returns `None` if that takes nearly
/// all threads, because the curve may then still be rising.
pub fn saturation(curve: &[ScalingStep]) -> Option<usize> {
    let highest = curve.iter().map(|step| step.rate).reduce(f64::max)?;
    let &ScalingStep { threads, rate } = curve.iter().find(|step| step.rate >= 0.95 * highest)?;
    // With many threads, the last few add less than 5% even if they scale perfectly.
    let max_threads = curve.last()?.threads;
    let could_reach = rate * max_threads as f64 / threads as f64;
    (could_reach >= 1.1 * highest).then_some(threads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_include_both_ends() {
        assert_eq!(sizes(1000, 1_000_000, 4), [1000, 10_000, 100_000, 1_000_000]);
        assert_eq!(thread_counts(41)[14..], [15, 16, 18, 20, 22, 24, 26, 28, 30, 32, 36, 40, 41]);
    }

    #[test]
    fn only_a_curve_that_flattens_has_a_saturation_point() {
        let step = |threads, rate| ScalingStep { threads, rate };
        let curve = |limit: f64, max_threads| {
            (1..=max_threads).map(|n| step(n, (10.0 * n as f64).min(limit))).collect::<Vec<_>>()
        };
        assert_eq!(saturation(&curve(31.0, 8)), Some(3));
        assert_eq!(saturation(&curve(1e9, 8)), None);
        assert_eq!(saturation(&curve(1e9, 64)), None);
        assert_eq!(saturation(&[step(1, 10.0), step(2, 4.0)]), Some(1));
    }
}
