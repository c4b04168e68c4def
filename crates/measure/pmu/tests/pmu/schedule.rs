//! Tests how events are packed into sets that fit the counters.

use eaves_pmu::{Event, Hardware, Probe, Schedule};
use eaves_result::Problem;
use eaves_testkit::pmu_tree::PmuTree;
use proptest::prelude::*;

use crate::{hardware, only_event, tree_named};

/// A PMU with this many counters, each of which can count any event.
struct FixedCounters(usize);

impl Probe for FixedCounters {
    fn refusal(&self, _: &Event) -> Option<Problem> {
        None
    }

    fn fits(&self, events: &[&Event]) -> bool {
        events.len() <= self.0
    }
}

fn schedule(hardware: &Hardware, bundles: &[&str], counters: usize) -> Result<Schedule, Problem> {
    let events = |bundle: &&str| -> Vec<Event> {
        bundle
            .split(' ')
            .flat_map(|text| hardware.event(text).unwrap().events().cloned().collect::<Vec<_>>())
            .collect()
    };
    let bundles: Vec<_> = bundles.iter().map(events).collect();
    let bundles: Vec<Vec<_>> = bundles.iter().map(|bundle| bundle.iter().collect()).collect();
    Schedule::new(hardware, &bundles, &FixedCounters(counters))
}

fn names(schedule: &Schedule) -> Vec<String> {
    let of_set = |set: &eaves_pmu::EventSet| {
        set.events.iter().map(|event| &*event.name).collect::<Vec<_>>().join(" ")
    };
    schedule.sets.iter().map(of_set).collect()
}

#[test]
fn the_events_of_a_ratio_stay_together() {
    let tree = tree_named("zen5");
    let bundles = ["r1", "r2", "r3", "r4", "r5", "r1 r4", "r2 r5", "page-faults r3"];
    assert_eq!(
        names(&schedule(&hardware(&tree), &bundles, 3).unwrap()),
        ["r1 r4 r3", "r2 r5", "page-faults"]
    );
}

#[test]
fn the_watchdogs_counter_is_left_free() {
    let tree = tree_named("zen5");
    assert_eq!(schedule(&hardware(&tree), &["r1 r2 r3"], 3).unwrap().multiplexed_sets(), 1);
    tree.write("proc/sys/kernel/nmi_watchdog", "1");
    assert_eq!(names(&schedule(&hardware(&tree), &["r1 r2 r3"], 3).unwrap()), ["r1 r2", "r3"]);
}

#[test]
fn the_slots_event_leads_the_top_down_metrics_which_only_the_kernel_reads() {
    let tree = tree_named("sapphirerapids").with_top_down("cpu");
    let found =
        schedule(&hardware(&tree), &["r1 topdown-retiring slots", "r2 r3", "topdown-fe-bound"], 4)
            .unwrap();
    assert_eq!(names(&found), ["slots topdown-retiring topdown-fe-bound r1", "r2 r3"]);
    assert_eq!(
        found.layout.sets().map(|(set, _)| set.user_reads).collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn each_kind_of_core_has_a_set_that_always_counts() {
    let tree = PmuTree::hybrid();
    let witnesses = |bundles: &[&str]| {
        let found = schedule(&hardware(&tree), bundles, 2).unwrap();
        let sets = found.sets.iter().zip(found.layout.sets());
        sets.map(|(set, (shape, _))| (set.pinned, shape.witness.unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(witnesses(&["r1 r2"]), [(false, 0), (false, 1)]);
    assert_eq!(witnesses(&["cpu_core/r1/"]), [(true, 0), (false, 1)]);
    // The witness takes one of the two counters.
    assert_eq!(
        witnesses(&["cpu_core/r1/ cpu_core/r2/ cpu_core/r3/ cpu_atom/r1/"]),
        [(true, 0), (false, 0), (false, 0), (false, 0), (false, 4)]
    );
}

#[test]
fn too_many_events_are_refused_with_a_remedy() {
    let (tree, events) =
        (tree_named("zen5"), (1..60).map(|code| format!("r{code}")).collect::<Vec<_>>());
    assert!(
        schedule(&hardware(&tree), &[&events.join(" ")], 6)
            .unwrap_err()
            .remedy
            .contains("--separate")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..eaves_testkit::seeded() })]

    #[test]
    fn every_event_has_one_place_in_a_set_that_fits(
        bundles in prop::collection::vec(prop::collection::btree_set(1..12u8, 1..5), 1..6),
        counters in 1..7usize,
    ) {
        let tree = tree_named("zen5");
        let hardware = hardware(&tree);
        let text = |codes: &std::collections::BTreeSet<u8>| codes.iter().map(|code| format!("r{code}")).collect::<Vec<_>>().join(" ");
        let texts: Vec<_> = bundles.iter().map(text).collect();
        let found = schedule(&hardware, &texts.iter().map(String::as_str).collect::<Vec<_>>(), counters).unwrap();
        let place = |code: &u8| found.place(&only_event(hardware.event(&format!("r{code}")).unwrap())).unwrap();

        let all: std::collections::BTreeSet<_> = bundles.iter().flatten().collect();
        let slots: std::collections::BTreeSet<_> = all.iter().map(|code| place(code).slot).collect();
        prop_assert_eq!((slots.len(), found.layout.slots()), (all.len(), all.len() + 2 * found.sets.len()));
        prop_assert!(found.sets.iter().all(|set| set.events.len() <= counters));
        let first_sets: std::collections::BTreeSet<_> = bundles[0].iter().map(|code| place(code).set).collect();
        prop_assert!(bundles[0].len() > counters || first_sets.len() == 1);
    }
}
