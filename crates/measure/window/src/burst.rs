//! Keeps a sample of the trace for closer study: short bursts, with every block and address in order.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// A burst ends once it has this many words.
pub const BURST_WORDS: usize = 1 << 15;
const MAX_BURSTS: usize = 96;
/// Up to this many threads of a process share a ticket.
const MAX_GROUP: usize = 3;
/// The code within this many bytes competes for bursts as one.
const STRATUM_BYTES: u64 = 1024;

/// Consecutive records of one thread.
#[derive(Default)]
pub struct Burst {
    /// Bursts with the same ticket ran in one process, and in one window.
    pub ticket: Ticket,
    pub tid: u32,
    /// The time from its start until its end, or until its thread first left the window, as it does to sleep.
    pub running: Range<f64>,
    /// For each executed block, the offset of its tallies, followed by the address of each of its sites.
    pub path: Vec<u64>,
    pub stops: Vec<Stop>,
    /// The process's memory that was known to be on small pages, in the order of the addresses.
    pub small_pages: Arc<[Range<u64>]>,
}

impl Burst {
    pub fn start(ticket: Ticket, tid: u32, now: f64) -> Self {
        Self { ticket, tid, running: now..f64::INFINITY, ..Self::default() }
    }

    pub fn pause(&mut self, now: f64) {
        self.running.end = self.running.end.min(now);
    }
}

/// The vector registers of a thread whose arithmetic has met a denormal number.
pub struct Stop {
    /// The length of the path at that moment.
    pub position: usize,
    pub vectors: [u128; 16],
}

/// The permission to record a burst.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Ticket {
    pub pid: u32,
    pub window: usize,
    stratum: u64,
    /// A random number below 1. The lowest are kept.
    lot: f64,
}

/// A priority sample of bursts. Code gets them in proportion to the root of its share of the trace, because
/// a loop that stalls has much more of the time than of the instructions.
#[derive(Default)]
pub struct Reservoir {
    pub bursts: Vec<Burst>,
    /// The length of the trace in each process and stratum, in bursts.
    seen: HashMap<(u32, u64), f64>,
    /// The priority that a new burst must stay below, once the reservoir is full.
    threshold: Option<f64>,
    /// The newest ticket of each process, and the threads that hold it.
    open: HashMap<u32, (Ticket, Vec<u32>)>,
}

impl Reservoir {
    fn priority(&self, ticket: &Ticket) -> f64 {
        ticket.lot * self.seen[&(ticket.pid, ticket.stratum)].sqrt()
    }

    /// Counts some words of a thread's trace that ended at `address`. Returns a ticket if it is to start a burst.
    pub fn offer(
        &mut self,
        [pid, tid]: [u32; 2],
        window: usize,
        address: u64,
        words: usize,
    ) -> Option<Ticket> {
        let (stratum, length) = (address / STRATUM_BYTES, words as f64 / BURST_WORDS as f64);
        let seen = self.seen.entry((pid, stratum)).or_default();
        *seen += length;
        let is_due = seen.fract() < length && *seen >= 1.0;
        if let Some((ticket, holders)) = self.open.get_mut(&pid)
            && ticket.window == window
            && holders.len() < MAX_GROUP
            && !holders.contains(&tid)
        {
            holders.push(tid);
            return Some(*ticket);
        }
        let ticket = Ticket { pid, window, stratum, lot: fastrand::f64() };
        (is_due && self.threshold.is_none_or(|it| self.priority(&ticket) < it)).then_some(())?;
        self.open.insert(pid, (ticket, vec![tid]));
        Some(ticket)
    }

    pub fn add(&mut self, burst: Burst) {
        // Too short a burst cannot warm a branch predictor up.
        self.bursts.extend((burst.path.len() >= BURST_WORDS / 4).then_some(burst));
        if self.bursts.len() > MAX_BURSTS {
            let priorities = self.bursts.iter().map(|it| self.priority(&it.ticket)).enumerate();
            let (last, priority) =
                priorities.max_by(|(_, a), (_, b)| a.total_cmp(b)).unwrap_or_default();
            self.bursts.swap_remove(last);
            self.threshold = Some(priority);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_with_a_hundredth_of_the_trace_gets_about_a_tenth_of_the_bursts() {
        fastrand::seed(1);
        let mut reservoir = Reservoir::default();
        for turn in 0..50_000 {
            let address = if turn % 101 == 0 { 0 } else { STRATUM_BYTES };
            if let Some(ticket) = reservoir.offer([1, 1], 0, address, BURST_WORDS) {
                reservoir.add(Burst { ticket, path: vec![0; BURST_WORDS], ..Burst::default() });
            }
        }
        let rare = reservoir.bursts.iter().filter(|it| it.ticket.stratum == 0).count();
        assert_eq!(reservoir.bursts.len(), MAX_BURSTS);
        assert!((4..=16).contains(&rare), "{rare}");
    }

    #[test]
    fn other_threads_of_the_process_join_a_burst_in_the_same_window() {
        let mut reservoir = Reservoir::default();
        let ticket = reservoir.offer([1, 1], 0, 0, BURST_WORDS).unwrap();
        assert_eq!(reservoir.offer([1, 2], 0, 1 << 20, 1), Some(ticket));
        assert_eq!(reservoir.offer([9, 9], 0, 1 << 20, 1), None);
        assert_eq!(reservoir.offer([1, 3], 1, 1 << 20, 1), None);
    }
}
