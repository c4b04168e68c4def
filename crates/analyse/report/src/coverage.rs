//! Whether a row's samples have all of its time, in a run with threads too short to be sampled.

use std::collections::HashSet;

use eaves_result::Problem;
use eaves_sample::Samples;

use crate::counts::Counts;
use crate::pieces::{Pieces, Time};

/// The share of a row's time that may be missing from it.
const TOLERANCE: f64 = 0.1;
/// Less is what any program loses as it starts.
const LEAST_SECONDS: f64 = 0.002;
/// Of the brief threads' time.
const MOST_UNEVEN: f64 = 0.5;

static BRIEF_THREADS: Problem = Problem::fixed(
    "it may have run in threads or processes that ended before their first sample",
    "give each thread more work, or mark it as a region, which is timed without samples",
);

static UNEVEN: Problem = Problem::fixed(
    "it shares threads that are too brief for samples to tell their loops apart",
    "give each thread more work, or mark it as a region, which is timed without samples",
);

#[derive(Default)]
pub struct Coverage {
    /// CPU time that belongs to no row.
    pub unplaced_seconds: f64,
    /// The threads that had many samples.
    lasting: HashSet<u32>,
    /// The instructions of brief threads, if most of their time is unevenly sampled.
    uneven_instructions: Option<f64>,
}

impl Coverage {
    pub fn of(samples: &Samples, pieces: &Pieces) -> Self {
        let lasting = samples.threads.iter().filter(|(_, thread)| !thread.is_brief);
        let mut new = Self {
            unplaced_seconds: samples.unplaced_seconds,
            lasting: lasting.map(|(&tid, _)| tid).collect(),
            uneven_instructions: None,
        };
        let brief = || pieces.pieces.iter().filter(|it| !new.is_lasting(&it.counts, &it.time));
        let seconds: f64 = brief().map(|piece| piece.time.sum.cpu_seconds).sum();
        let is_uneven = samples.uneven_seconds > (MOST_UNEVEN * seconds).max(LEAST_SECONDS);
        new.uneven_instructions = is_uneven.then(|| brief().map(|it| it.counts.instructions).sum());
        new
    }

    /// Whether only threads with many samples ran this code.
    fn is_lasting(&self, counts: &Counts, time: &Time) -> bool {
        let lasting = time.by_thread.iter().filter(|(tid, _)| self.lasting.contains(tid));
        // A thread keeps its seat for life, so any further seat that ran the code is a brief thread's.
        lasting.map(|(_, seconds)| seconds).sum::<f64>() > (1.0 - TOLERANCE) * time.sum.cpu_seconds
            && counts.instructions_by_seat.len() <= self.lasting.len()
    }

    /// Why the row's time may be wrong.
    pub fn gap(&self, counts: &Counts, time: &Time) -> Option<&'static Problem> {
        // Code that is nearly all that such threads do gets their samples, wherever those fall.
        let is_a_part = |all: f64| counts.instructions < (1.0 - TOLERANCE) * all;
        match () {
            () if self.is_lasting(counts, time) => None,
            () if self.unplaced_seconds > (TOLERANCE * time.sum.cpu_seconds).max(LEAST_SECONDS) => {
                Some(&BRIEF_THREADS)
            }
            () => self.uneven_instructions.is_some_and(is_a_part).then_some(&UNEVEN),
        }
    }
}
