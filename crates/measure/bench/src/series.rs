//! The sizes and thread counts that studies step through, and what their curves show.

/// `points` sizes at equal ratios, from `first` to `last`.
pub fn sizes(first: u64, last: u64, points: usize) -> Vec<u64> {
    let ratio = last as f64 / first as f64;
    let size =
        |n| (first as f64 * ratio.powf(n as f64 / (points.max(2) - 1) as f64)).round() as u64;
    let mut sizes: Vec<u64> = (0..points).map(size).collect();
    sizes.dedup();
    sizes
}

/// Every count up to 16, then eight for each doubling, and always the last.
pub fn thread_counts(most: usize) -> Vec<usize> {
    (1..=most)
        .filter(|&count| count == most || count.ilog2() < 3 + 1 + count.trailing_zeros())
        .collect()
}

/// The fewest threads that reach 95% of the highest rate. `None` if that takes all of them, as the
/// curve may then still be rising.
pub fn saturation(points: &[(usize, f64)]) -> Option<usize> {
    let highest = points.iter().map(|&(_, rate)| rate).reduce(f64::max)?;
    let &(threads, rate) = points.iter().find(|&&(_, rate)| rate >= 0.95 * highest)?;
    // With many threads, the last few add under 5% even where they scale perfectly.
    let most = points.last()?.0;
    let could_reach = rate * most as f64 / threads as f64;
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
        let curve = |limit: f64, most| {
            (1..=most).map(|n| (n, (10.0 * n as f64).min(limit))).collect::<Vec<_>>()
        };
        assert_eq!(saturation(&curve(31.0, 8)), Some(3));
        assert_eq!(saturation(&curve(1e9, 8)), None);
        assert_eq!(saturation(&curve(1e9, 64)), None);
        assert_eq!(saturation(&[(1, 10.0), (2, 4.0)]), Some(1));
    }
}
