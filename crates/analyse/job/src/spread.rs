//! The statistics of one figure over ranks or hosts: its extremes, imbalance and outliers.

use std::sync::Arc;

use eaves_result::statistics::median;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rows::Row;

/// With fewer values there is no majority from which an outlier could stand out.
const MIN_COUNT_FOR_OUTLIERS: usize = 4;
/// An outlier's distance from the median, in median absolute deviations. For normally distributed
/// values it equals 3.5 standard deviations.
const OUTLIER_DEVIATIONS: f64 = 3.5 / 0.6745;
/// An outlier must also differ by this fraction of the median, because among thousands of nearly
/// equal ranks some are always many deviations away.
const MIN_OUTLIER_FRACTION: f64 = 0.1;
const MAX_OUTLIERS_LISTED: usize = 10;

/// How one figure varies over the ranks, or over the hosts.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    /// The number of ranks or hosts that have the figure.
    pub count: usize,
    pub min: Observation,
    pub median: f64,
    pub mean: f64,
    pub max: Observation,
    /// `(max - mean) / max`. For a time, it is the fraction that perfect balance would save.
    pub imbalance: Option<f64>,
    pub outlier_count: usize,
    /// Up to ten outliers, with the one farthest from the median first.
    pub outliers: Vec<Observation>,
}

/// The value of one rank, or of one host if there is no `rank`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    pub host: Arc<str>,
}

struct Cell<'a> {
    value: f64,
    row: &'a Row,
}

impl Spread {
    /// The number of outliers, or `None` if there are too few values to have any.
    pub fn outliers_found(&self) -> Option<usize> {
        (self.count >= MIN_COUNT_FOR_OUTLIERS).then_some(self.outlier_count)
    }

    /// Covers the rows that have the figure. Among equal extremes, the first is named.
    pub(crate) fn of(rows: &[Row], column: usize) -> Option<Self> {
        let mut cells: Vec<Cell> =
            rows.iter().filter_map(|row| Some(Cell { value: row.value(column)?, row })).collect();
        let observation = |cell: &Cell| Observation {
            value: cell.value,
            rank: cell.row.rank(),
            host: cell.row.host.clone(),
        };
        let min = observation(cells.iter().min_by(|a, b| a.value.total_cmp(&b.value))?);
        let max = observation(cells.iter().min_by(|a, b| b.value.total_cmp(&a.value))?);
        let count = cells.len();
        // Rounding must not make the mean of equal values differ from them.
        let mean = (cells.iter().map(|cell| cell.value).sum::<f64>() / count as f64)
            .clamp(min.value, max.value);
        let centre = median(cells.iter().map(|cell| cell.value));
        let distance = |cell: &Cell| (cell.value - centre).abs();
        let deviation = median(cells.iter().map(distance));

        let limit = (OUTLIER_DEVIATIONS * deviation).max(MIN_OUTLIER_FRACTION * centre.abs());
        cells.retain(|cell| count >= MIN_COUNT_FOR_OUTLIERS && distance(cell) > limit);
        cells.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        Some(Self {
            count,
            median: centre,
            mean,
            imbalance: (min.value >= 0.0 && max.value > 0.0)
                .then(|| (max.value - mean) / max.value),
            min,
            max,
            outlier_count: cells.len(),
            outliers: cells.iter().take(MAX_OUTLIERS_LISTED).map(observation).collect(),
        })
    }
}
