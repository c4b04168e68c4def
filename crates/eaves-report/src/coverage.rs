//! Whether a row's samples have all of its time, in a run with threads too short to be sampled.

use std::collections::HashSet;

use eaves_count::Cause;
use eaves_sample::Samples;

use crate::counts::Counts;
use crate::pieces::Time;
use crate::sheet::cause;

/// The share of a row's time that may be missing from it.
const TOLERANCE: f64 = 0.1;
/// Less is what any program loses as it starts.
const LEAST_SECONDS: f64 = 0.002;

static BRIEF_THREADS: Cause = cause(
    "it may have run in threads or processes that ended before their first sample",
    "give each thread more work, or mark it as a region, which is timed without samples",
);

#[derive(Default)]
pub struct Coverage {
    /// CPU time that belongs to no row.
    pub unplaced_seconds: f64,
    /// The threads that had many samples.
    lasting: HashSet<u32>,
}

impl Coverage {
    pub fn of(samples: &Samples) -> Self {
        let lasting = samples.threads.iter().filter(|(_, thread)| !thread.is_brief);
        Self {
            unplaced_seconds: samples.unplaced_seconds,
            lasting: lasting.map(|(&tid, _)| tid).collect(),
        }
    }

    /// Why the row's time may be too short.
    pub fn gap(&self, counts: &Counts, time: &Time) -> Option<&'static Cause> {
        let own = time.sum.cpu_seconds;
        let lasting = time.by_thread.iter().filter(|(tid, _)| self.lasting.contains(tid));
        // A thread keeps its seat for life, so any further seat that ran the code is a brief thread's.
        let is_of_lasting_threads = lasting.map(|(_, seconds)| seconds).sum::<f64>()
            > (1.0 - TOLERANCE) * own
            && counts.instructions_by_seat.len() <= self.lasting.len();
        let is_notable = self.unplaced_seconds > (TOLERANCE * own).max(LEAST_SECONDS);
        (is_notable && !is_of_lasting_threads).then_some(&BRIEF_THREADS)
    }
}
