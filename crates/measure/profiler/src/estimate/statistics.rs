//! The errors of estimates from a few windows and from samples.

/// With one window, nothing shows how the ratio varies.
const SINGLE_WINDOW_ERROR: f64 = 0.1;

/// What one window saw of two quantities, and the factor by which it is scaled up.
#[derive(Debug, Clone, Copy)]
pub struct Pair {
    pub amount: f64,
    pub base: f64,
    pub weight: f64,
}

/// An approximation of Student's t for a two-sided 95% interval.
fn student(observations: usize) -> f64 {
    let freedom = observations.saturating_sub(1).max(2) as f64;
    1.96 + 2.4 / freedom + 4.5 / (freedom * freedom)
}

/// The relative error of a weighted sum of amounts, where the same sum of the bases is known.
///
/// Each window is compared with its neighbours, or with all the others if they predict it better. So a
/// ratio that drifts, as in a factorisation, does not count as noise.
pub fn ratio_error(pairs: &[Pair]) -> f64 {
    let total: f64 = pairs.iter().map(|it| it.weight * it.amount).sum();
    if total == 0.0 {
        return 0.0;
    }
    if pairs.len() < 2 {
        return SINGLE_WINDOW_ERROR;
    }
    let sum =
        |pairs: &[Pair]| pairs.iter().fold([0.0; 2], |[a, b], it| [a + it.amount, b + it.base]);
    let variance = |reach: usize| {
        let square = |(index, own): (usize, &Pair)| {
            let [amount, base] =
                sum(&pairs[index.saturating_sub(reach)..pairs.len().min(index + reach + 1)]);
            let (amount, base) = (amount - own.amount, base - own.base);
            // The others' own noise is in the difference too.
            let square = (own.amount - amount / base * own.base).powi(2) * base / (base + own.base);
            own.weight.powi(2) * if base > 0.0 { square } else { own.amount.powi(2) }
        };
        pairs.iter().enumerate().map(square).sum::<f64>()
    };
    student(pairs.len()) * variance(1).min(variance(pairs.len())).sqrt() / total
}

/// The relative error of a time from regular samples. Only the ends of each run of consecutive samples
/// are uncertain.
pub fn sampling_error(samples: usize, runs: usize) -> f64 {
    2.0 * (runs.max(1) as f64).sqrt() / samples.max(1) as f64
}

/// The relative error of a mean.
pub fn mean_error(values: &[f64]) -> f64 {
    let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    if values.len() < 2 {
        SINGLE_WINDOW_ERROR
    } else {
        student(values.len()) * (variance / count).sqrt() / mean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_noisy_ratio_holds_nine_times_in_ten() {
        let mut random = fastrand::Rng::with_seed(7);
        for windows in [3, 6, 20] {
            let holds = |_: &usize| {
                let pair = |_| {
                    let (base, noise) = (1.0 + random.f64(), random.f64() + random.f64() - 1.0);
                    Pair { amount: base * (5.0 + noise), base, weight: 10.0 }
                };
                let pairs: Vec<_> = (0..windows).map(pair).collect();
                let ratio = pairs.iter().map(|it| it.amount).sum::<f64>()
                    / pairs.iter().map(|it| it.base).sum::<f64>();
                (5.0 / ratio - 1.0).abs() <= ratio_error(&pairs)
            };
            let held = (0..1000).filter(holds).count();
            assert!((900..=990).contains(&held), "{windows}: {held}");
        }
    }

    #[test]
    fn a_constant_ratio_has_no_error() {
        let pairs = [1.0, 4.0, 2.0].map(|base| Pair { amount: 3.0 * base, base, weight: 1.0 });
        assert!(ratio_error(&pairs) < 1e-12);
    }
}
