//! Confidence intervals of a geometric mean, from Student's t distribution.

use schemars::JsonSchema;
use serde::Serialize;

/// An estimate, with its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The 97.5% quantile of Student's t distribution.
fn student_t(degrees_of_freedom: usize) -> f64 {
    const FIRST: [f64; 5] = [12.706, 4.303, 3.182, 2.776, 2.571];
    // Beyond the table, this uses the first terms of Fisher's expansion about the normal quantile.
    let inverse = 1.0 / degrees_of_freedom as f64;
    FIRST.get(degrees_of_freedom - 1).copied().unwrap_or(
        1.95996 + inverse * (2.37227 + inverse * (2.8225 + inverse * (2.5558 + inverse * 1.5895))),
    )
}

impl Interval {
    /// Estimates the geometric mean, because times and their ratios scatter by factors. It returns
    /// `None` for fewer than two values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let logarithms: Vec<f64> = values.into_iter().map(f64::ln).collect();
        let count = logarithms.len() as f64;
        let mean = logarithms.iter().sum::<f64>() / count;
        if count < 2.0 || !mean.is_finite() {
            return None;
        }
        let variance =
            logarithms.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let margin = student_t(logarithms.len() - 1) * (variance / count).sqrt();
        Some(Self { value: mean.exp(), low: (mean - margin).exp(), high: (mean + margin).exp() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_the_printed_tables() {
        for (degrees_of_freedom, printed) in
            [(1, 12.706), (6, 2.447), (9, 2.262), (20, 2.086), (120, 1.980)]
        {
            assert!(
                (student_t(degrees_of_freedom) - printed).abs() < 1e-3,
                "{degrees_of_freedom}: {}",
                student_t(degrees_of_freedom)
            );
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
}
