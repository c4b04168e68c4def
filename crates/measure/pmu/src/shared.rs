//! Counters that belong to a socket or a die: memory controllers, caches, links and energy.

use std::collections::BTreeSet;

use eaves_shared_counts::events::Share;
use eaves_topo::{IdSet, Machine};

use crate::event::{Event, Reach};
use crate::perf::{Group, Options, Target};
use eaves_result::Problem;

struct Counter {
    /// Its index in `SharedCounters::events`.
    event: usize,
    socket: u32,
    group: Result<Group, Problem>,
}

/// Each counter is opened once, by itself: not every driver checks that a group fits.
#[derive(Default)]
pub struct SharedCounters {
    events: Vec<Event>,
    counters: Vec<Counter>,
}

/// For each counter: nanoseconds enabled, those of them spent waiting, and the count. `None` where
/// a read has failed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SharedCounts(Vec<Option<[u64; 3]>>);

/// An event's counters, added up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SharedCount {
    /// In the event's unit, with each counter extrapolated to all of the time.
    pub value: f64,
    /// The least of the counters'.
    pub share: Share,
    pub counters: usize,
}

impl SharedCounts {
    pub fn since(&self, earlier: &Self) -> Self {
        self.with(earlier, u64::saturating_sub)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    /// The default, which is empty, stands for zeros.
    fn with(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        let others = other.0.iter().copied().chain(std::iter::repeat(Some([0; 3])));
        let both = |(a, b): (&Option<[u64; 3]>, Option<[u64; 3]>)| {
            a.zip(b).map(|(a, b)| std::array::from_fn(|slot| operation(a[slot], b[slot])))
        };
        Self(self.0.iter().zip(others).map(both).collect())
    }
}

impl SharedCounters {
    /// Starts the shared ones among the events, on the sockets of these CPUs, or on all.
    pub fn start<'a>(
        events: impl IntoIterator<Item = &'a Event>,
        machine: Option<&Machine>,
        cpus: Option<&IdSet>,
    ) -> Self {
        let socket_of = |cpu| machine.and_then(|machine| machine.socket_of(cpu)).unwrap_or(0);
        let sockets: Option<BTreeSet<_>> = cpus.map(|cpus| cpus.iter().map(socket_of).collect());
        let mut shared = Self::default();
        for event in events {
            let Reach::Shared(units) = &event.reach else { continue };
            if shared.events.iter().any(|known| known.counts_like(event)) {
                continue;
            }
            for &(code, cpu) in units {
                let socket = socket_of(cpu);
                if sockets.as_ref().is_none_or(|sockets| sockets.contains(&socket)) {
                    let group = Group::open([code], Options::of(Target::Cpu(cpu)));
                    let group = group.and_then(|group| group.enable().map(|()| group));
                    shared.counters.push(Counter { event: shared.events.len(), socket, group });
                }
            }
            shared.events.push(event.clone());
        }
        shared
    }

    pub fn sockets(&self) -> BTreeSet<u32> {
        self.counters.iter().map(|counter| counter.socket).collect()
    }

    /// Everything since the start. The kernel has dealt with counters that wrap round.
    pub fn read(&self) -> SharedCounts {
        let read = |counter: &Counter| {
            let mut slots = [0; 3];
            counter.group.as_ref().ok()?.read(&mut slots).ok().map(|()| slots)
        };
        SharedCounts(self.counters.iter().map(read).collect())
    }

    /// An event on one socket, or on all.
    pub fn count(
        &self,
        event: &Event,
        socket: Option<u32>,
        counts: &SharedCounts,
    ) -> Result<SharedCount, Problem> {
        let mut sum = SharedCount { value: 0.0, share: Share::All, counters: 0 };
        for (counter, slots) in self.counters.iter().zip(&counts.0) {
            if !self.events[counter.event].counts_like(event)
                || socket.is_some_and(|socket| socket != counter.socket)
            {
                continue;
            }
            counter.group.as_ref().map_err(Clone::clone)?;
            let [enabled, waiting, count] = slots.ok_or_else(crate::refusal::unreadable)?;
            let share = Share::of(enabled.saturating_sub(waiting), enabled);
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
