//! Fits events to the counters: as few sets as will do, with the events of one ratio in the same.

use eaves_shared_counts::events::{Layout, MAX_SET_EVENTS, Set, TIME_SLOTS};

use crate::event::{Event, Reach};
use crate::hardware::Hardware;
use crate::lookup::Lookup;
use crate::probe::Probe;
use eaves_result::Problem;

/// Events that the kernel schedules as one, the leader first.
#[derive(Debug, Clone)]
pub struct EventSet {
    pub events: Vec<Event>,
    /// It never waits for its counters.
    pub pinned: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Schedule {
    pub sets: Vec<EventSet>,
    /// Where the sets' counts go.
    pub layout: Layout,
    /// The CPUs of each kind of core, where there are several.
    pub(crate) kinds: Vec<eaves_topo::IdSet>,
}

impl Schedule {
    /// `bundles` are events that should count at the same time, the most important first. Shared
    /// events among them are passed over.
    pub fn new(
        hardware: &Hardware,
        bundles: &[Vec<&Event>],
        probe: &dyn Probe,
    ) -> Result<Self, Problem> {
        // These take counters that the kernel does not reckon with when it checks a set.
        let generic = |kind, name| Lookup { hardware, kind: Some(kind) }.event(name).ok();
        let watchdog = |kind| generic(kind, "cycles").filter(|_| hardware.has_watchdog());
        let witness = |kind| generic(kind, "instructions");

        let mut sets = pack(bundles, |kind| watchdog(kind).into_iter().collect(), probe);
        let on = |kind: usize| move |set: &EventSet| set.events[0].reach == Reach::Core(kind);
        let mut kinds = Vec::new();
        if hardware.is_hybrid() && sets.iter().any(|set| set.events[0].reach != Reach::Anywhere) {
            kinds =
                hardware.kinds.iter().map(|kind| kind.cpus.clone().unwrap_or_default()).collect();
            // A kind's only set is its own witness.
            let needy: Vec<_> = (0..kinds.len())
                .filter(|&kind| sets.iter().filter(|set| on(kind)(set)).count() != 1)
                .collect();
            let taken = |kind| {
                watchdog(kind)
                    .into_iter()
                    .chain(witness(kind).filter(|_| needy.contains(&kind)))
                    .collect()
            };
            sets = pack(bundles, taken, probe);
            for &kind in needy.iter().rev() {
                let event = witness(kind).ok_or_else(crate::refusal::no_counters)?;
                sets.insert(0, EventSet { events: vec![event], pinned: true });
            }
        }

        let shape = |set: &EventSet| {
            let Reach::Core(kind) = set.events[0].reach else {
                return Set { events: set.events.len() as u8, ..Set::default() };
            };
            Set {
                events: set.events.len() as u8,
                witness: sets
                    .iter()
                    .position(on(kind))
                    .filter(|_| !kinds.is_empty())
                    .map(|set| set as u8),
                // Their register holds shares of the slots, which only the kernel turns into counts.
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

    /// The set that counts an event, and its slot.
    pub fn place(&self, event: &Event) -> Option<(usize, usize)> {
        // From the end, because witnesses come first and are no part of any ratio.
        let sets: Vec<_> = self.sets.iter().zip(self.layout.sets()).enumerate().collect();
        sets.into_iter().rev().find_map(|(index, (set, (_, slots)))| {
            let member = set.events.iter().position(|member| member.counts_like(event))?;
            Some((index, slots.start + TIME_SLOTS + member))
        })
    }

    /// The set whose running time is the time on this kind of core.
    pub fn witness(&self, kind: usize) -> Option<usize> {
        self.sets.iter().position(|set| set.events[0].reach == Reach::Core(kind))
    }

    /// The most sets that take turns on one core.
    pub fn turns(&self) -> usize {
        let rivals = |set: &EventSet| {
            let reach = &set.events[0].reach;
            let is_rival = |other: &&EventSet| !other.pinned && other.events[0].reach == *reach;
            if *reach == Reach::Anywhere { 1 } else { self.sets.iter().filter(is_rival).count() }
        };
        self.sets.iter().map(rivals).max().unwrap_or(0)
    }
}

/// Starts with a set for each event, and merges sets for as long as they fit beside those `taken`.
fn pack(
    bundles: &[Vec<&Event>],
    taken: impl Fn(usize) -> Vec<Event>,
    probe: &dyn Probe,
) -> Vec<EventSet> {
    let mut sets: Vec<Vec<Event>> = Vec::new();
    let set_of = |sets: &[Vec<Event>], event: &Event| {
        sets.iter().position(|set| set.iter().any(|member| member.counts_like(event)))
    };
    let events = || bundles.iter().flatten().copied().filter(|event| !event.is_shared());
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
                Reach::Core(kind) => {
                    probe.fits(&[merged, &taken(kind).iter().collect::<Vec<_>>()].concat())
                }
                _ => merged.iter().all(|event| event.code.pmu_type == first.code.pmu_type),
            }
    };
    // All or nothing: half a bundle would only take room from the next.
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
