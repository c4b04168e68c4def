//! Statistics of a set of measurements, and the order in which to take them.

pub use crate::interval::Interval;

/// It is NaN if there are no values.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), it| (sum + it.ln(), count + 1.0));
    (sum / count).exp()
}

/// The index of each run's variant. Every round has each variant once and starts one further on
/// than the previous round, so that neither drift nor the preceding run favours a variant.
pub fn run_order(variants: usize, rounds: usize) -> impl Iterator<Item = usize> {
    (0..rounds).flat_map(move |round| (0..variants).map(move |index| (round + index) % variants))
}

/// The value below which `fraction` of the values lie, interpolated linearly between the two nearest.
/// It is NaN if there are no values.
pub fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let position = fraction * last as f64;
    let (_, &mut lower, larger) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    match position.fract() {
        0.0 => lower,
        weight => {
            let upper = larger.iter().copied().fold(f64::INFINITY, f64::min);
            lower * (1.0 - weight) + upper * weight
        }
    }
}

/// The middle value, or the mean of the two middle values. It is NaN if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The item with the median key, for figures that must all come from one run. Of two middle items
/// it returns the larger.
pub fn median_by<T>(mut items: Vec<T>, key: impl Fn(&T) -> f64) -> Option<T> {
    items.sort_by(|a, b| key(a).total_cmp(&key(b)));
    (!items.is_empty()).then(|| items.swap_remove(items.len() / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate_between_neighbours() {
        let values = [40.0, 10.0, 30.0, 20.0];
        assert_eq!([0.0, 0.25, 0.5, 1.0].map(|at| quantile(values, at)), [10.0, 17.5, 25.0, 40.0]);
        assert_eq!(median([3.0, 1.0, 2.0]), 2.0);
        assert!(median([]).is_nan());
    }

    #[test]
    fn each_round_starts_one_further_on() {
        assert_eq!(run_order(3, 3).collect::<Vec<_>>(), [0, 1, 2, 1, 2, 0, 2, 0, 1]);
    }

    #[test]
    fn the_median_item_is_one_of_the_items() {
        assert_eq!(
            median_by(vec!["ccc", "a", "dddd", "bb"], |word| word.len() as f64),
            Some("ccc")
        );
        assert_eq!(median_by(Vec::<f64>::new(), |&value| value), None);
    }
}
