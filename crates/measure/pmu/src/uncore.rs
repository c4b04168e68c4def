//! Counts uncore events, which belong to a socket or a die: memory controllers, caches, links and
//! energy.

use std::collections::BTreeSet;

use eaves_result::Problem;
use eaves_shared_counts::events::Share;
use eaves_topo::{IdSet, Machine};

use crate::event::{Event, EventScope, UncoreCounter};
use crate::perf::{Group, Options, Reading, Target};

struct Counter {
    /// The index of its event in `UncoreCounters::events`.
    event: usize,
    socket: u32,
    group: Result<Group, Problem>,
}

/// The open uncore counters. Each is its own group, as not every driver checks that a group fits.
#[derive(Default)]
pub struct UncoreCounters {
    events: Vec<Event>,
    counters: Vec<Counter>,
}

/// A reading of each uncore counter, or `None` where the read failed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct UncoreReadings(Vec<Option<Reading>>);

/// The sum over the counters of one uncore event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UncoreCount {
    /// The value in the event's unit, with each counter scaled up for multiplexing.
    pub value: f64,
    /// The smallest share of the time for which one of the counters ran.
    pub share: Share,
    pub counters: usize,
}

impl UncoreReadings {
    pub fn since(&self, earlier: &Self) -> Self {
        self.with(earlier, u64::saturating_sub)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    /// Combines the readings field by field. The empty default value of `other` stands for zeros.
    fn with(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        let others = other.0.iter().copied().chain(std::iter::repeat(Some(Reading::default())));
        let both = |(a, b): (&Option<Reading>, Option<Reading>)| {
            a.zip(b).map(|(a, b)| Reading {
                enabled_ns: operation(a.enabled_ns, b.enabled_ns),
                waiting_ns: operation(a.waiting_ns, b.waiting_ns),
                count: operation(a.count, b.count),
            })
        };
        Self(self.0.iter().zip(others).map(both).collect())
    }
}

impl UncoreCounters {
    /// Starts the uncore events among `events`, on the sockets of `cpus` or else on all sockets.
    pub fn start<'a>(
        events: impl IntoIterator<Item = &'a Event>,
        machine: Option<&Machine>,
        cpus: Option<&IdSet>,
    ) -> Self {
        let socket_of = |cpu| machine.and_then(|machine| machine.socket_of(cpu)).unwrap_or(0);
        let sockets: Option<BTreeSet<_>> = cpus.map(|cpus| cpus.iter().map(socket_of).collect());
        let mut uncore = Self::default();
        for event in events {
            let EventScope::Uncore(units) = &event.reach else { continue };
            if uncore.events.iter().any(|known| known.counts_like(event)) {
                continue;
            }
            for &UncoreCounter { code, cpu } in units {
                let socket = socket_of(cpu);
                if sockets.as_ref().is_none_or(|sockets| sockets.contains(&socket)) {
                    let group = Group::open([code], Options::of(Target::Cpu(cpu)));
                    let group = group.and_then(|group| group.enable().map(|()| group));
                    uncore.counters.push(Counter { event: uncore.events.len(), socket, group });
                }
            }
            uncore.events.push(event.clone());
        }
        uncore
    }

    pub fn sockets(&self) -> BTreeSet<u32> {
        self.counters.iter().map(|counter| counter.socket).collect()
    }

    /// Reads the counts since the start. The kernel has already handled counter overflow.
    pub fn read(&self) -> UncoreReadings {
        let read = |counter: &Counter| counter.group.as_ref().ok()?.read_single();
        UncoreReadings(self.counters.iter().map(read).collect())
    }

    /// Sums an event's counters on one socket, or on all.
    pub fn count(
        &self,
        event: &Event,
        socket: Option<u32>,
        counts: &UncoreReadings,
    ) -> Result<UncoreCount, Problem> {
        let mut sum = UncoreCount { value: 0.0, share: Share::All, counters: 0 };
        for (counter, reading) in self.counters.iter().zip(&counts.0) {
            if !self.events[counter.event].counts_like(event)
                || socket.is_some_and(|socket| socket != counter.socket)
            {
                continue;
            }
            counter.group.as_ref().map_err(Clone::clone)?;
            let Reading { enabled_ns, waiting_ns, count } =
                reading.ok_or_else(crate::refusal::unreadable)?;
            let share = Share::of(enabled_ns.saturating_sub(waiting_ns), enabled_ns);
            sum.share = match (sum.share, share) {
                (Share::Part(a), Share::Part(b)) => Share::Part(a.min(b)),
                (Share::All, least) | (least, Share::All) => least,
                _ => Share::Nothing,
            };
            sum.value +=
                event.scale * count as f64 / if let Share::Part(part) = share { part } else { 1.0 };
            sum.counters += 1;
        }
        match sum.counters {
            0 => Err(Problem::new(
                "the kernel shows no such unit on this socket",
                "bring one of its CPUs online",
            )),
            _ => Ok(sum),
        }
    }
}
