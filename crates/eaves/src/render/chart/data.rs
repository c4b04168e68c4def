//! What a chart shows, independent of how it is drawn.

use super::axis::{self, Axis};

pub struct Chart {
    pub title: String,
    pub kind: Kind,
}

pub enum Kind {
    Lines(Lines),
    Bars { unit: &'static str, bars: Vec<(String, f64)> },
    Matrix(Matrix),
}

pub struct Lines {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Labelled vertical lines.
    pub marks: Vec<(f64, String)>,
}

pub struct Series {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

pub struct Matrix {
    pub unit: &'static str,
    /// A phrase that says what the rows and the columns stand for.
    pub legend: &'static str,
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    pub cells: Vec<Vec<Option<f64>>>,
}

impl Lines {
    pub(super) fn scales(&self) -> [axis::Scale; 2] {
        let points = || self.series.iter().flat_map(|series| &series.points);
        [self.x.fit(points().map(|&(x, _)| x)), self.y.fit(points().map(|&(_, y)| y))]
    }
}

impl Matrix {
    /// The lowest and the highest value.
    pub(super) fn range(&self) -> (f64, f64) {
        axis::extremes(self.cells.iter().flatten().flatten().copied())
    }

    /// Maps a value to a shade from 0 to 1. Values within a fifth of each other do not fill the range, as noise would show.
    pub(super) fn shade(&self, (low, high): (f64, f64), value: f64) -> f64 {
        (value - low) / (high - low).max(0.2 * high)
    }
}
