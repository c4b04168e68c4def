//! Decides whether a row's samples cover its time, in a run with threads too brief to be sampled.

use std::collections::HashSet;

use eaves_profile::{Counts, Profile};
use eaves_result::Problem;

use crate::totals::{Time, Totals};

/// The share of a row's time that may be missing from it.
const TOLERANCE: f64 = 0.1;
/// Any program loses up to this much time as it starts.
const MIN_SECONDS: f64 = 0.002;
/// The share of the brief threads' time that may have biased samples.
const MAX_BIASED_SHARE: f64 = 0.5;

const REMEDY: &str =
    "give each thread more work, or mark the code as a region, which is timed without samples";
static UNSAMPLED: Problem = Problem::fixed(
    "the code may have run in threads or processes that ended before their first sample",
    REMEDY,
);
static BIASED: Problem = Problem::fixed(
    "the code runs in threads that are too brief for samples to tell their loops apart",
    REMEDY,
);

#[derive(Default)]
pub struct Coverage {
    /// The CPU time that belongs to no row.
    pub unattributed_seconds: f64,
    /// The ids of the threads that are not brief.
    long_threads: HashSet<u32>,
    /// The instructions of the brief threads, if most of their time has biased samples.
    biased_instructions: Option<f64>,
}

impl Coverage {
    pub fn of(profile: &Profile, totals: &Totals) -> Self {
        let Ok(sampling) = &profile.sampling else { return Self::default() };
        let long = sampling.threads.iter().filter(|(_, thread)| !thread.is_brief);
        let mut coverage = Self {
            unattributed_seconds: sampling.unattributed_seconds,
            long_threads: long.map(|(&tid, _)| tid).collect(),
            biased_instructions: None,
        };
        let (mut seconds, mut instructions) = (0.0, 0.0);
        for (code, time) in profile.code.iter().zip(&totals.code) {
            if !coverage.ran_only_in_long_threads(&code.counts, time) {
                seconds += time.sum.cpu_seconds;
                instructions += code.counts.instructions;
            }
        }
        let is_biased = sampling.biased_seconds > (MAX_BIASED_SHARE * seconds).max(MIN_SECONDS);
        coverage.biased_instructions = is_biased.then_some(instructions);
        coverage
    }

    fn ran_only_in_long_threads(&self, counts: &Counts, time: &Time) -> bool {
        let long = time.by_thread.iter().filter(|(tid, _)| self.long_threads.contains(tid));
        // A thread keeps its slot for life, so any further slot that ran the code is a brief thread's.
        long.map(|(_, seconds)| seconds).sum::<f64>() > (1.0 - TOLERANCE) * time.sum.cpu_seconds
            && (counts.errors.is_some()
                || counts.instructions_by_slot.len() <= self.long_threads.len())
    }

    /// The reason why a row's sampled time may be wrong, if there is one.
    pub fn problem(&self, counts: &Counts, time: &Time) -> Option<&'static Problem> {
        if self.ran_only_in_long_threads(counts, time) {
            return None;
        }
        if self.unattributed_seconds > (TOLERANCE * time.sum.cpu_seconds).max(MIN_SECONDS) {
            return Some(&UNSAMPLED);
        }
        // Bias does no harm to code that is nearly all that the brief threads do.
        let is_only_a_part = |all: f64| counts.instructions < (1.0 - TOLERANCE) * all;
        self.biased_instructions.is_some_and(is_only_a_part).then_some(&BIASED)
    }
}
