//! How one figure varies over ranks or hosts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::rows::Row;

/// Fewer have no majority to stand out from.
const FEWEST_FOR_OUTLIERS: usize = 4;
/// 3.5 standard deviations, were the values normal, in median absolute deviations.
const DEVIATIONS: f64 = 3.5 / 0.6745;
/// Among thousands of nearly equal ranks, some are always many deviations away.
const LEAST_PART_OF_MEDIAN: f64 = 0.1;
const OUTLIERS_NAMED: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Spread {
    /// How many have the figure.
    pub count: usize,
    pub min: Member,
    pub median: f64,
    pub mean: f64,
    pub max: Member,
    /// `(max - mean) / max`: for a time, the part of it that perfect balance would save.
    pub imbalance: Option<f64>,
    pub outlier_count: usize,
    /// The farthest first.
    pub outliers: Vec<Member>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Member {
    pub value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    pub host: Arc<str>,
}

impl Spread {
    /// `None` if there are too few to tell.
    pub fn outliers_found(&self) -> Option<usize> {
        (self.count >= FEWEST_FOR_OUTLIERS).then_some(self.outlier_count)
    }

    /// Over the rows that have the figure. Of equal ones, the first is named.
    pub(crate) fn of(rows: &[Row], column: usize) -> Option<Self> {
        let mut found: Vec<(f64, &Row)> =
            rows.iter().filter_map(|row| Some((row.value(column)?, row))).collect();
        let member = |&(value, row): &(f64, &Row)| Member {
            value,
            rank: row.rank(),
            host: row.host.clone(),
        };
        let min = member(found.iter().min_by(|a, b| a.0.total_cmp(&b.0))?);
        let max = member(found.iter().min_by(|a, b| b.0.total_cmp(&a.0))?);
        let count = found.len();
        // Rounding must not put the mean of equal values beside them.
        let mean = (found.iter().map(|(value, _)| value).sum::<f64>() / count as f64)
            .clamp(min.value, max.value);
        let median = median_of(found.iter().map(|(value, _)| *value).collect());
        let distance = |(value, _): &(f64, &Row)| (value - median).abs();
        let usual = median_of(found.iter().map(distance).collect());

        let limit = (DEVIATIONS * usual).max(LEAST_PART_OF_MEDIAN * median.abs());
        found.retain(|one| count >= FEWEST_FOR_OUTLIERS && distance(one) > limit);
        found.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        let outliers = found.iter().take(OUTLIERS_NAMED).map(member).collect();
        let imbalance =
            (min.value >= 0.0 && max.value > 0.0).then(|| (max.value - mean) / max.value);
        Some(Self {
            count,
            min,
            median,
            mean,
            max,
            imbalance,
            outlier_count: found.len(),
            outliers,
        })
    }
}

fn median_of(mut values: Vec<f64>) -> f64 {
    let count = values.len();
    let (below, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    match below.iter().copied().reduce(f64::max).filter(|_| count.is_multiple_of(2)) {
        Some(before) => before.midpoint(middle),
        None => middle,
    }
}
