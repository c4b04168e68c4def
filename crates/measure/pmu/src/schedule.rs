//! Packs events into as few sets as fit the counters, and keeps the events of a ratio in one set.
//!
//! The kernel multiplexes the sets. On a hybrid processor, a set also stands still while its thread
//! runs on another kind of core. To tell the two apart, each kind has a *witness*: a set that is
//! never multiplexed, so its running time is the time spent on that kind.

use eaves_result::Problem;
use eaves_shared_counts::events::{Layout, MAX_SET_EVENTS, Set, TIME_SLOTS};

use crate::event::{Event, EventScope};
use crate::hardware::Hardware;
use crate::lookup::Lookup;
use crate::probe::Probe;

/// Events that the kernel schedules as one group. The first is the leader.
#[derive(Debug, Clone)]
pub struct EventSet {
    pub events: Vec<Event>,
    /// Whether the set is pinned, and so is never multiplexed.
    pub pinned: bool,
}

/// The event sets of a run.
#[derive(Debug, Clone, Default)]
pub struct Schedule {
    pub sets: Vec<EventSet>,
    /// The slots that receive the sets' counts.
    pub layout: Layout,
    /// The CPUs of each kind of core. It is empty unless the processor is hybrid.
    pub(crate) kinds: Vec<eaves_topo::IdSet>,
}

/// Where a schedule counts an event.
#[derive(Debug, Clone, Copy)]
pub struct EventPlace {
    /// The index of the event's set.
    pub set: usize,
    /// The index of the event's count in a reading.
    pub slot: usize,
}

impl Schedule {
    /// Each of the `bundles` lists events that should count at the same time, and the most
    /// important bundle comes first. Uncore events are ignored.
    pub fn new(
        hardware: &Hardware,
        bundles: &[Vec<&Event>],
        probe: &dyn Probe,
    ) -> Result<Self, Problem> {
        // The watchdog and the witnesses occupy counters that the kernel ignores when it validates
        // a group.
        let generic = |kind, name| Lookup { hardware, kind: Some(kind) }.event(name).ok();
        let watchdog = |kind| generic(kind, "cycles").filter(|_| hardware.has_watchdog());
        let witness = |kind| generic(kind, "instructions");

        let mut sets = pack(bundles, |kind| watchdog(kind).into_iter().collect(), probe);
        let on = |kind: usize| move |set: &EventSet| set.events[0].reach == EventScope::Core(kind);
        let mut kinds = Vec::new();
        if hardware.is_hybrid() && sets.iter().any(|set| set.events[0].reach != EventScope::AnyCore)
        {
            kinds =
                hardware.kinds.iter().map(|kind| kind.cpus.clone().unwrap_or_default()).collect();
            // A kind with exactly one set needs no separate witness.
            let needing_witness: Vec<_> = (0..kinds.len())
                .filter(|&kind| sets.iter().filter(|set| on(kind)(set)).count() != 1)
                .collect();
            let reserved = |kind| {
                watchdog(kind)
                    .into_iter()
                    .chain(witness(kind).filter(|_| needing_witness.contains(&kind)))
                    .collect()
            };
            sets = pack(bundles, reserved, probe);
            for &kind in needing_witness.iter().rev() {
                let event = witness(kind).ok_or_else(crate::refusal::no_counters)?;
                sets.insert(0, EventSet { events: vec![event], pinned: true });
            }
        }

        let shape = |set: &EventSet| {
            let EventScope::Core(kind) = set.events[0].reach else {
                return Set { events: set.events.len() as u8, ..Set::default() };
            };
            Set {
                events: set.events.len() as u8,
                witness: sets
                    .iter()
                    .position(on(kind))
                    .filter(|_| !kinds.is_empty())
                    .map(|set| set as u8),
                // The register of the top-down metrics holds fractions of the slots, which only the
                // kernel converts to counts.
                user_reads: set.events.iter().all(|event| event.leader.is_none()),
            }
        };
        let layout = Layout::new(sets.iter().map(shape)).ok_or_else(|| {
            Problem::new(
                "there are more events than one run can hold",
                "add --separate for one run of each group, or count fewer",
            )
        })?;
        Ok(Self { sets, layout, kinds })
    }

    /// Returns `None` if no set counts the event.
    pub fn place(&self, event: &Event) -> Option<EventPlace> {
        // Search from the end, because the witnesses come first and belong to no ratio.
        let sets: Vec<_> = self.sets.iter().zip(self.layout.sets()).enumerate().collect();
        sets.into_iter().rev().find_map(|(index, (set, (_, slots)))| {
            let member = set.events.iter().position(|member| member.counts_like(event))?;
            Some(EventPlace { set: index, slot: slots.start + TIME_SLOTS + member })
        })
    }

    /// The index of the witness set, whose running time is the time spent on this kind of core.
    pub fn witness(&self, kind: usize) -> Option<usize> {
        self.sets.iter().position(|set| set.events[0].reach == EventScope::Core(kind))
    }

    /// The largest number of sets that are multiplexed on one core.
    pub fn multiplexed_sets(&self) -> usize {
        let competitors = |set: &EventSet| {
            let reach = &set.events[0].reach;
            let competes = |other: &&EventSet| !other.pinned && other.events[0].reach == *reach;
            if *reach == EventScope::AnyCore {
                1
            } else {
                self.sets.iter().filter(competes).count()
            }
        };
        self.sets.iter().map(competitors).max().unwrap_or(0)
    }
}

/// Starts with one set per event, and merges sets while they fit beside the `reserved` events.
fn pack(
    bundles: &[Vec<&Event>],
    reserved: impl Fn(usize) -> Vec<Event>,
    probe: &dyn Probe,
) -> Vec<EventSet> {
    let mut sets: Vec<Vec<Event>> = Vec::new();
    let set_of = |sets: &[Vec<Event>], event: &Event| {
        sets.iter().position(|set| set.iter().any(|member| member.counts_like(event)))
    };
    let events = || bundles.iter().flatten().copied().filter(|event| !event.is_uncore());
    for event in events().filter(|event| event.leader.is_some()).chain(events()) {
        let leader = event.leader.map(|code| Event::new("slots", code, event.reach.clone()));
        let led = leader.as_ref().and_then(|leader| set_of(&sets, leader));
        match (set_of(&sets, event), led) {
            (Some(_), _) => {}
            (None, Some(set)) => sets[set].push(event.clone()),
            (None, None) => sets.push(leader.into_iter().chain([event.clone()]).collect()),
        }
    }

    let fits = |merged: &[&Event]| {
        let (first, is_alike) = (merged[0], |event: &&Event| event.reach == merged[0].reach);
        merged.len() <= MAX_SET_EVENTS
            && merged.iter().all(is_alike)
            && match first.reach {
                EventScope::Core(kind) => {
                    probe.fits(&[merged, &reserved(kind).iter().collect::<Vec<_>>()].concat())
                }
                _ => merged.iter().all(|event| event.code.pmu_type == first.code.pmu_type),
            }
    };
    // A bundle is merged whole or not at all, since half of it would only take counters from the
    // next.
    let merge = |sets: &mut Vec<Vec<Event>>, chosen: &[usize]| {
        let merged: Vec<_> = chosen.iter().flat_map(|&set| &sets[set]).collect();
        let is_merged = chosen.len() > 1 && fits(&merged);
        if is_merged {
            sets[chosen[0]] = merged.into_iter().cloned().collect();
            chosen[1..].iter().rev().for_each(|&set| drop(sets.remove(set)));
        }
        is_merged
    };
    for bundle in bundles {
        for reach in bundle.iter().map(|event| &event.reach).collect::<indexmap::IndexSet<_>>() {
            let alike = bundle.iter().filter(|event| event.reach == *reach);
            let chosen: std::collections::BTreeSet<_> =
                alike.filter_map(|event| set_of(&sets, event)).collect();
            merge(&mut sets, &Vec::from_iter(chosen));
        }
    }
    let mut later = 1;
    while later < sets.len() {
        later += usize::from(!(0..later).any(|earlier| merge(&mut sets, &[earlier, later])));
    }
    sets.into_iter().map(|events| EventSet { events, pinned: false }).collect()
}
