//! The results that `eaves stat` returns: one for the whole run, and one for each interval.

use eaves_count::{Column, Measurement, Region, Watched};
use eaves_result::audit::Audit;

/// The result of a run, or the result so far. It serialises as its [`Self::document`], but without
/// holding a second copy of every thread.
#[derive(Debug)]
pub struct StatResult {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub watched: Option<Watched>,
    /// The names of the groups.
    pub groups: Vec<String>,
    /// The CPUs of the placement, in order.
    pub cpus: Option<Vec<u32>>,
    pub measurement: Measurement,
    pub audit: Option<Audit>,
    /// Whether eaves chose the groups, because the request had none.
    pub has_default_groups: bool,
    /// Whether each group was counted in a run of its own.
    pub is_separate: bool,
}

impl StatResult {
    /// The exit status that the command passes on.
    pub fn status(&self) -> u8 {
        self.measurement.status()
    }
}

/// One interval of a timeline. It serialises as its [`Self::document`].
#[derive(Debug, Clone, Copy)]
pub struct Interval<'a> {
    /// The seconds from the start to the end of the interval.
    pub time: f64,
    pub columns: &'a [Column],
    pub region: &'a Region,
}
