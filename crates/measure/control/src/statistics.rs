//! Confidence intervals and least squares.

use serde::Serialize;

/// An estimate, with its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// Student's t at 97.5%.
fn student(freedom: usize) -> f64 {
    const FIRST: [f64; 5] = [12.706, 4.303, 3.182, 2.776, 2.571];
    // Beyond the table, the first terms of Fisher's expansion about the normal quantile.
    let inverse = 1.0 / freedom as f64;
    FIRST.get(freedom - 1).copied().unwrap_or(
        1.95996 + inverse * (2.37227 + inverse * (2.8225 + inverse * (2.5558 + inverse * 1.5895))),
    )
}

impl Interval {
    /// The geometric mean, as times and their ratios scatter by factors. `None` for fewer than two.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let logarithms: Vec<f64> = values.into_iter().map(f64::ln).collect();
        let count = logarithms.len() as f64;
        let mean = logarithms.iter().sum::<f64>() / count;
        if count < 2.0 || !mean.is_finite() {
            return None;
        }
        let variance =
            logarithms.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let margin = student(logarithms.len() - 1) * (variance / count).sqrt();
        Some(Self { value: mean.exp(), low: (mean - margin).exp(), high: (mean + margin).exp() })
    }
}

/// The weights of the columns that come nearest to `target`, and the sum of the squared errors.
/// `None` if the other columns can stand in for one.
pub fn least_squares(columns: &[Vec<f64>], target: &[f64]) -> Option<(Vec<f64>, f64)> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let count = columns.len();
    // Modified Gram-Schmidt, with the target as a last column.
    let mut rest: Vec<Vec<f64>> = columns.iter().cloned().chain([target.to_vec()]).collect();
    let mut triangle = vec![vec![0.0; count + 1]; count];
    for row in 0..count {
        let (done, later) = rest.split_at_mut(row + 1);
        let (pivot, square) = (&done[row], dot(&done[row], &done[row]));
        if square <= 1e-16 * dot(&columns[row], &columns[row]) {
            return None;
        }
        for (column, factor) in later.iter_mut().zip(&mut triangle[row][row + 1..]) {
            *factor = dot(pivot, column) / square;
            column.iter_mut().zip(pivot).for_each(|(value, part)| *value -= *factor * part);
        }
    }
    let mut weights = vec![0.0; count];
    for row in (0..count).rev() {
        weights[row] = triangle[row][count] - dot(&triangle[row][..count], &weights);
    }
    Some((weights, dot(&rest[count], &rest[count])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_the_printed_tables() {
        for (freedom, printed) in [(1, 12.706), (6, 2.447), (9, 2.262), (20, 2.086), (120, 1.980)] {
            assert!((student(freedom) - printed).abs() < 1e-3, "{freedom}: {}", student(freedom));
        }
    }

    #[test]
    fn an_interval_is_symmetric_in_the_logarithm() {
        // The logarithms are 0, 1 and 2 times ln 2: their mean and their deviation are both ln 2.
        let Interval { value, low, high } = Interval::of([1.0, 2.0, 4.0]).unwrap();
        let factor = 2f64.powf(4.303 / 3f64.sqrt());
        assert!(
            [value - 2.0, low - 2.0 / factor, high - 2.0 * factor]
                .iter()
                .all(|error| error.abs() < 1e-9)
        );
        assert_eq!((Interval::of([1.0]), Interval::of([1.0, 0.0])), (None, None));
    }

    #[test]
    fn a_line_is_fitted_and_a_repeated_column_is_refused() {
        let (ones, x) = (vec![1.0; 3], vec![0.0, 1.0, 2.0]);
        let (weights, error) = least_squares(&[ones.clone(), x.clone()], &[6.0, 0.0, 0.0]).unwrap();
        assert_eq!((weights, error), (vec![5.0, -3.0], 6.0));
        assert_eq!(least_squares(&[ones, x, vec![1.0, 3.0, 5.0]], &[6.0, 0.0, 0.0]), None);
    }
}
