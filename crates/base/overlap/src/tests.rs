//! Tests of the estimated time against calls whose true overlap is known.

use std::sync::atomic::AtomicU64;

use eaves_shared_counts::{SharedCounts, Slots};
use proptest::prelude::*;

use super::*;

/// Passes each thread's calls through a real log.
fn logged(threads: &[Vec<Range<u64>>]) -> Vec<Presence> {
    let memory: Vec<_> = (0..200_000).map(|_| AtomicU64::new(0)).collect();
    let shared_counts = SharedCounts::create(&memory, 1, Slots::default()).unwrap();
    let presence = |calls: &Vec<Range<u64>>| {
        let thread = shared_counts.add_thread(shared_counts.add_process(1).unwrap(), 1, 1).unwrap();
        let head = shared_counts.add_region(thread, b"r", false).unwrap().head;
        calls.iter().for_each(|call| head.log_call(&shared_counts, call.start, call.end));
        Presence::new(ticks(calls), head.log.calls(&shared_counts), head.log.shift())
    };
    threads.iter().map(presence).collect()
}

fn active(parts: Vec<Presence>) -> Option<f64> {
    Presence::of_any(parts).map(|any| any.time)
}

fn ticks(calls: &[Range<u64>]) -> f64 {
    calls.iter().map(|call| (call.end - call.start) as f64).sum()
}

/// Each thread makes one call of 1,000 ticks in each round, `lag` ticks after the previous thread.
fn rounds(threads: u64, rounds: u64, period: u64, lag: u64) -> Vec<Vec<Range<u64>>> {
    let start = |thread, round| 123_456_789 + round * period + thread * lag;
    let call = |start| start..start + 1000;
    (0..threads).map(|it| (0..rounds).map(|round| call(start(it, round))).collect()).collect()
}

#[test]
fn a_few_calls_give_the_exact_time() {
    for (lag, expected) in [(0, 1.0), (250, 1.75), (1000, 4.0), (2000, 4.0)] {
        assert_eq!(active(logged(&rounds(4, 256, 10_007, lag))), Some(256_000.0 * expected));
    }
}

#[test]
fn many_calls_in_step_or_in_turn_give_the_exact_time_too() {
    assert_eq!(active(logged(&rounds(4, 50_000, 10_007, 0))), Some(5e7));
    assert_eq!(active(logged(&rounds(4, 50_000, 10_007, 1000))), Some(2e8));
    assert_eq!(active(logged(&rounds(4, 50_000, 1_000_000_007, 1000))), Some(2e8));
}

#[test]
fn without_logs_only_threads_that_hardly_matter_leave_a_time() {
    let unlogged = |time| Presence::new(time, [], 0);
    assert_eq!(active([100.0, 10.0].map(unlogged).into()), Some(105.0));
    assert_eq!(active([100.0, 100.0].map(unlogged).into()), None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..eaves_testkit::seeded() })]

    #[test]
    fn a_sample_of_irregular_calls_gives_the_time_within_a_tenth(
        shapes in prop::collection::vec((300..3000usize, 1..5000u64, 1..20_000u64), 2..12),
        seed: u64,
    ) {
        let mut state = seed;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % limit
        };
        let threads: Vec<Vec<_>> = shapes.iter().map(|&(calls, longest, pause)| {
            let mut now = 1 << 40;
            (0..calls).map(|_| {
                let start = now + below(pause);
                now = start + 1 + below(longest);
                start..now
            }).collect()
        }).collect();
        let mut all = threads.concat();
        all.sort_by_key(|call| call.start);
        let (mut truth, mut covered) = (0, 0);
        for call in all {
            truth += call.end.saturating_sub(call.start.max(covered));
            covered = covered.max(call.end);
        }
        let parts = logged(&threads);
        // The same threads as two ranks, whose samples pass through their results.
        let ranks = parts.chunks(parts.len().div_ceil(2)).map(|threads| {
            let rank = Presence::of_any(threads.into()).unwrap();
            Presence::from_sample_text(rank.time, &rank.sample_text()).unwrap()
        });
        for found in [active(ranks.collect()), active(parts)] {
            let ratio = found.unwrap() / truth as f64;
            prop_assert!((0.9..1.1).contains(&ratio), "{ratio}");
        }
    }
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn any_text_is_refused_or_gives_a_time_between_the_slowest_and_the_sum(
        texts in prop::collection::vec("[0-7]?[0-9]( ([0-9]{1,3}|[0-9]{19,20}|x)){0,6}", 3),
    ) {
        let parts: Vec<_> = texts.iter().filter_map(|it| Presence::from_sample_text(1.0, it)).collect();
        let sum = parts.len() as f64;
        prop_assert!(active(parts).is_none_or(|time| (1.0..=sum).contains(&time)));
    }
}
