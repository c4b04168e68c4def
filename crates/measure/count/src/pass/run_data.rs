//! The raw data of a run, and the checks on it that threads and regions share.

use std::time::Instant;

use eaves_launch::Outcome;
use eaves_result::Problem;
use eaves_shared_counts::{Incident, SharedCounts};
use eaves_sys::os;

use super::limits::Limits;
use super::raw_counts::RawCounts;
use crate::cause;
use crate::escape::escaped_text;
use crate::plan::PassPlan;
use crate::pmu::BrokerCounts;
use crate::warning::Warning;

/// Everything that a run's figures are computed from.
pub struct RunData<'a> {
    pub pass: &'a PassPlan<'a>,
    pub shared_counts: SharedCounts<'a>,
    pub outcome: Outcome,
    pub totals_only: bool,
    pub seconds_per_tick: f64,
    pub end_ticks: u64,
    /// No count in the shared counts began before this time.
    pub started: Instant,
    pub is_alive: fn(pid: u32) -> bool,
    /// The final readings of the first process's main thread, taken from its zombie.
    pub main_usage: Option<os::Usage>,
    pub main_migrations: Option<u64>,
    pub main_cpu: Option<u32>,
    pub events: BrokerCounts,
}

impl RunData<'_> {
    fn incident(&self, incident: Incident) -> Option<u64> {
        Some(self.shared_counts.header().incident(incident).get()).filter(|&count| count != 0)
    }

    /// Why no total can be complete, if the shared counts had no room for a thread or a region.
    pub fn no_room(&self) -> Option<&'static Problem> {
        self.incident(Incident::SharedCountsFull)
            .or(self.incident(Incident::UncountedThread))
            .map(|_| &cause::SHARED_COUNTS_FULL)
    }

    /// Whether a thread can have counted this much by now. Processes that outlive the program are
    /// still counting.
    pub fn is_plausible(&self, raw: &RawCounts) -> bool {
        Limits::since(self.started).allow_counts(raw, self.pass.slots, self.seconds_per_tick)
    }

    /// The warnings that the markers and the engine recorded, or `None` if the shared counts are
    /// damaged.
    pub fn incidents(&self) -> Option<Vec<Warning>> {
        use Incident::{
            BadName, Fault, Reentered, SharedCountsFull, UncountedThread, UnsimulatedThread,
        };
        let mut counts =
            [SharedCountsFull, BadName, Reentered, UncountedThread, UnsimulatedThread, Fault]
                .into_iter()
                .filter_map(|it| self.incident(it));
        if !counts.all(|count| Limits::since(self.started).allow_count(count)) {
            return None;
        }
        let undecodable = &self.shared_counts.header().undecodable;
        let found = [
            self.incident(Incident::SharedCountsFull).map(|_| Warning::SharedCountsFull),
            self.incident(Incident::BadName).map(Warning::BadNames),
            self.incident(Incident::Reentered).map(Warning::Reentered),
            self.incident(Incident::Fault).map(Warning::Faults),
            undecodable
                .is_described()
                .then(|| Warning::Undecodable(escaped_text(undecodable.text()))),
        ];
        Some(found.into_iter().flatten().collect())
    }
}
