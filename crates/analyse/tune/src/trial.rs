//! The runs of a program under one combination of settings.

use eaves_result::statistics::{Interval, geometric_mean};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Run {
    /// The figure that is to be minimised, such as the elapsed time.
    pub cost: f64,
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak resident memory of its largest process.
    pub peak_bytes: u64,
}

pub enum Ending {
    Finished(Run),
    /// It took this long, and is out for this reason.
    Failed {
        seconds: f64,
        why: String,
    },
    Interrupted,
}

#[derive(Debug, Clone, Default)]
pub struct Trial {
    /// Its settings, as indices of the candidates. The program as given has none.
    pub settings: Vec<usize>,
    pub runs: Vec<Run>,
    /// For each run, the cost of the program as given at about the same time, divided by its own.
    pub ratios: Vec<f64>,
    pub failure: Option<String>,
}

impl Trial {
    pub fn of(settings: Vec<usize>) -> Self {
        Self { settings, ..Self::default() }
    }

    /// A trial that has failed or has not run has none.
    pub fn speedup(&self) -> Option<f64> {
        Some(geometric_mean(self.ratios.iter().copied()))
            .filter(|it| it.is_finite() && self.failure.is_none())
    }

    pub fn interval(&self) -> Option<Interval> {
        self.speedup().and(Interval::of(self.ratios.iter().copied()))
    }

    /// The geometric mean of some figure of its runs.
    pub fn mean(&self, figure: impl Fn(&Run) -> f64) -> Option<f64> {
        Some(geometric_mean(self.runs.iter().map(figure))).filter(|it| it.is_finite())
    }
}
