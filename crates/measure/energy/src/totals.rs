//! The running totals of a monitor's counters, and the arithmetic on them.

use std::collections::BTreeMap;

use eaves_pmu::UncoreReadings;
use eaves_result::Problem;

use crate::domain::Scope;

/// What a monitor's counters have counted over some time. [`crate::Monitor::joules`] converts it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Totals {
    pub(crate) events: UncoreReadings,
    pub(crate) files: FileTotals,
}

pub(crate) type FileTotals = BTreeMap<Scope, Total>;

/// The total of one scope that is read from powercap or hwmon.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Total {
    joules: f64,
    /// The number of intervals that `joules` lacks.
    failures: i64,
    last_failure: Option<Problem>,
}

impl Total {
    pub fn add(&mut self, joules: Result<f64, Problem>) {
        match joules {
            Ok(joules) => self.joules += joules,
            Err(problem) => {
                self.failures += 1;
                self.last_failure = Some(problem);
            }
        }
    }

    /// The joules, unless an interval is missing from them.
    pub fn joules(&self) -> Result<f64, Problem> {
        match &self.last_failure {
            Some(problem) if self.failures != 0 => Err(problem.clone()),
            _ => Ok(self.joules),
        }
    }
}

impl Totals {
    /// What was counted between an earlier reading and this one.
    pub fn since(&self, earlier: &Self) -> Self {
        Self { events: self.events.since(&earlier.events), files: self.files_plus(-1, earlier) }
    }

    /// The sum of two intervals. The default value of `earlier` stands for zeros.
    pub fn plus(&self, earlier: &Self) -> Self {
        Self { events: self.events.plus(&earlier.events), files: self.files_plus(1, earlier) }
    }

    fn files_plus(&self, sign: i8, earlier: &Self) -> FileTotals {
        let mut files = self.files.clone();
        for (scope, other) in &earlier.files {
            let total = files.entry(scope.clone()).or_default();
            total.joules += f64::from(sign) * other.joules;
            total.failures += i64::from(sign) * other.failures;
            total.last_failure = total.last_failure.take().or_else(|| other.last_failure.clone());
        }
        files
    }
}
