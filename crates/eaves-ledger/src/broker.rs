//! How a thread gets its PMU events from eaves.
//!
//! It connects to an abstract socket and sends three numbers of 32 bits: its pid, its tid, and the
//! nanoseconds of CPU time that it has used, if none of that was the program's code. eaves answers
//! with one byte once the events count. Under `-m` their descriptors come with it, the leader's first.

use crate::MAX_PMU_EVENTS;
use crate::sys::Text;

/// Anyone can list socket names, so this gives away only half of the ledger's token.
pub fn socket_name(token: u64) -> Text<32> {
    Text::new(format_args!("eaves-{:08x}", token >> 32))
}

/// Turns what a `read` of the leader gave into the order of `Slots::pmu_range`. The events have
/// `PERF_FORMAT_GROUP` and both times.
pub fn counts_in(words: &[u64], events: usize) -> Option<[u64; 2 + MAX_PMU_EVENTS]> {
    let &[members, enabled, running, ref values @ ..] = words else { return None };
    if members != events as u64 || values.len() != events {
        return None;
    }
    let mut counts = [0; 2 + MAX_PMU_EVENTS];
    (counts[0], counts[1]) = (enabled, enabled.saturating_sub(running));
    counts.get_mut(2..2 + events)?.copy_from_slice(values);
    Some(counts)
}
