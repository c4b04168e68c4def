//! Tests of the figures that come from hand-made shared counts.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use eaves_result::{Figure, Origin};
use eaves_shared_counts::{MAX_SLOTS, SharedCounts, Slots};
use eaves_testkit::pmu_tree::PmuTree;
use proptest::prelude::*;

use super::*;
use crate::pmu::fake;
use crate::warning::Warning;
use crate::{Library, Plan, Region, Request, cause, seeded};

const PID: u32 = 1000;
const WORDS: usize = 6800;

fn plan(hybrid: bool) -> Plan {
    let request = Request {
        groups: vec![Library::new(&[]).load("CPI").unwrap()],
        markers: true,
        ..Request::default()
    };
    let tree = if hybrid { PmuTree::hybrid() } else { fake::unknown_cpu() };
    Plan::new(request, || fake::host(&tree, false)).unwrap()
}

/// Reads shared counts in which two threads each made one call of "solve", after `damage` has been
/// applied. `times` has each thread's nanoseconds with its events enabled and waiting. On a hybrid
/// processor, the other kind of core has counted for as long as the first waited, less 100 ns.
fn read(
    plan: &Plan,
    times: [[u64; 2]; 2],
    damage: impl FnOnce(&[AtomicU64]),
) -> (Vec<Region>, Vec<String>) {
    let memory = [const { AtomicU64::new(0) }; WORDS];
    let fill = |shared_counts: SharedCounts| {
        let slots = shared_counts.slots();
        shared_counts.header().marked_processes.set(1);
        let process = shared_counts.add_process(PID).unwrap();
        for (tid, [enabled, waiting]) in (PID..).zip(times) {
            let mut counts = [0; MAX_SLOTS];
            counts[Slots::TICKS] = 1000;
            let other_kind = [enabled, enabled - waiting.saturating_sub(100), 30, 60];
            let sets = [[enabled, waiting, 300, 600], other_kind];
            counts[slots.pmu_range()].copy_from_slice(&sets.as_flattened()[..slots.pmu]);
            shared_counts
                .add_region(shared_counts.add_thread(process, tid, 1).unwrap(), b"solve", false)
                .unwrap()
                .commit(&shared_counts, 1, counts[0], counts[1..].iter().copied());
        }
        damage(&memory);
    };
    recount(plan, PID, &memory, fill).unwrap()
}

/// The instructions of each thread, and their total.
fn instructions(plan: &Plan, times: [[u64; 2]; 2]) -> [Figure; 3] {
    let (regions, _) = read(plan, times, |_| ());
    let region = &regions[1];
    [region.threads[0].figures[2], region.threads[1].figures[2], region.total[2]]
}

#[test]
fn each_thread_is_scaled_by_its_own_share() {
    let scaled = |value| Figure::Known { value, origin: Origin::Scaled, share: 0.25, error: 0.0 };
    assert_eq!(
        instructions(&plan(false), [[800, 0], [800, 600]]),
        [Figure::new(300.0, Origin::Measured), scaled(1200.0), scaled(1500.0)]
    );
}

#[test]
fn a_thread_whose_events_never_ran_leaves_no_total() {
    let never = Figure::Unavailable(&cause::NEVER_SCHEDULED);
    assert_eq!(instructions(&plan(false), [[800, 0], [800, 800]])[1..], [never; 2]);
}

#[test]
fn time_on_another_kind_of_core_is_not_scaled_up() {
    let [moved, unseen, _] = instructions(&plan(true), [[80_000, 60_000], [800, 600]]);
    assert_eq!(moved, Figure::new(330.0, Origin::Measured));
    assert_eq!(unseen.cause(), Some(&cause::OTHER_CORE_KIND));
}

#[test]
fn a_list_that_loops_is_damage() {
    let (regions, warnings) = read(&plan(false), [[1, 0]; 2], |memory| {
        let is_region = |&offset: &usize| {
            memory[offset].load(Ordering::Relaxed) >> 32 == u64::from(u32::from_be_bytes(*b"REGN"))
        };
        let offsets: Vec<_> = (0..WORDS).filter(is_region).collect();
        memory[offsets[0] + 1].store(offsets[1] as u64, Ordering::Relaxed);
    });
    assert_eq!((regions.len(), warnings), (1, vec![Warning::SharedCountsDamaged.to_string()]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_damage_still_gives_the_whole_run(writes in prop::collection::vec((0..WORDS, prop_oneof![0..WORDS as u64, any::<u64>()]), 1..40)) {
        let scribble = |memory: &[AtomicU64]| writes.iter().for_each(|&(offset, value)| memory[offset].store(value, Ordering::Relaxed));
        static PLAN: LazyLock<Plan> = LazyLock::new(|| plan(false));
        let (regions, _) = read(&PLAN, [[1, 0]; 2], scribble);
        prop_assert_eq!(regions[0].total[Plan::SECONDS].value(), Some(1.0));
    }
}
