//! Tests the search on made-up programs with noise, and the choice of settings on made-up machines.

use std::collections::BTreeMap;
use std::convert::Infallible;

use eaves_testkit::machine_tree::{self, Shape, Tree};
use eaves_topo::{Machine, Root};
use proptest::prelude::*;

use crate::*;

const BUDGET: f64 = 30.0;
const FOUR_CORES: Shape =
    Shape { cores: 4, threads: 1, cores_per_socket: 4, cores_per_node: 4, cores_per_l3: 4 };

/// Each setting is one variable, and divides the time by its factor.
fn tuned(
    factors: &[(&str, f64)],
    noise: f64,
    seed: u64,
    fails: impl Fn(usize, &[&Setting]) -> Option<Ending>,
) -> (Outcome, f64) {
    let setting = |(name, factor): &(&str, f64)| {
        Setting::variable(Kind::Variables, name, &factor.to_string())
    };
    let (candidates, mut random, mut runs) =
        (Vec::from_iter(factors.iter().map(setting)), fastrand::Rng::with_seed(seed), 0);
    let speedup = |settings: &[&Setting]| {
        settings.iter().map(|it| it.variables[0].1.parse::<f64>().unwrap()).product::<f64>()
    };
    let mut timed = |settings: &[&Setting]| {
        // The sum of twelve uniform numbers is nearly normal, with a deviation of 1.
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let seconds = (noise * normal).exp() / speedup(settings);
        Run { cost: seconds, seconds, cpu_seconds: seconds, peak_bytes: 1 }
    };
    let plan = Plan {
        candidates: &candidates,
        first: timed(&[]),
        spent_seconds: 2.0,
        budget_seconds: BUDGET,
        budget_runs: f64::INFINITY,
        keeps_all: false,
    };
    let mut run = |settings: &[&Setting], _, _| {
        runs += 1;
        Ok::<_, Infallible>(
            fails(runs, settings).unwrap_or_else(|| Ending::Finished(timed(settings))),
        )
    };
    let Ok(outcome) = search(&plan, &mut run);
    let chosen = outcome.winner().map_or(1.0, |(it, _)| {
        speedup(&Vec::from_iter(it.settings.iter().map(|&it| &candidates[it])))
    });
    (outcome, chosen)
}

#[test]
fn noise_alone_passes_for_a_gain_in_under_one_search_of_twenty() {
    let useless = ["A", "B", "C", "D", "E", "F", "G", "H"].map(|it| (it, 1.0));
    let fooled = (0..1000)
        .filter(|&seed| tuned(&useless, 0.1, seed, |_, _| None).0.winner().is_some())
        .count();
    assert!(fooled < 50, "{fooled}");
}

#[test]
fn winners_are_combined_within_the_budget_and_their_intervals_hold() {
    let factors =
        [("A", 1.1), ("A", 1.3), ("B", 0.8), ("C", 1.1), ("D", 1.0), ("E", 1.06), ("F", 0.5)];
    let (mut close, mut covered) = (0, 0);
    for seed in 0..200 {
        let (outcome, chosen) = tuned(&factors, 0.01, seed, |_, _| None);
        let interval = outcome.winner().unwrap().0.interval().unwrap();
        assert!(outcome.spent_seconds < 1.01 * BUDGET);
        close += usize::from(chosen > 1.3 * 1.1 * 1.06 / 1.03);
        covered += usize::from((interval.low..interval.high).contains(&chosen));
    }
    assert!(close >= 190 && covered >= 180, "{close}, {covered}");
}

#[test]
fn a_setting_that_fails_once_is_out_and_an_interruption_gives_the_best_so_far() {
    let factors = [("A", 2.0), ("B", 1.2)];
    let has_a = |settings: &[&Setting]| settings.iter().any(|it| it.label.starts_with('A'));
    let failed = || Ending::Failed { seconds: 1.0, why: String::new() };
    assert_eq!(tuned(&factors, 0.0, 0, |run, it| (run > 3 && has_a(it)).then(failed)).1, 1.2);
    assert_eq!(tuned(&factors, 0.0, 0, |run, it| (run > 25 && has_a(it)).then(failed)).1, 1.0);
    let (outcome, chosen) =
        tuned(&factors, 0.0, 0, |run, _| (run == 4).then_some(Ending::Interrupted));
    assert_eq!((chosen, outcome.winner().unwrap().1), (2.0, false));
}

fn machine(tree: Tree) -> Machine {
    Machine::read(&Root::open(&tree.snapshot()).unwrap()).unwrap()
}

fn labels(machine: &Machine, evidence: &Evidence) -> Vec<String> {
    let host =
        Host { machine, offers_huge_pages: true, allocators: vec![("jemalloc", "/j.so".into())] };
    candidates(evidence, &host, &[], &[]).into_iter().map(|it| it.label).collect()
}

#[test]
fn only_what_the_run_and_the_machine_give_a_reason_for_is_tried() {
    let small = machine(FOUR_CORES.tree());
    let serial = Evidence { threads: 1, ..Evidence::default() };
    assert!(labels(&small, &serial).is_empty());
    assert_eq!(
        labels(&small, &Evidence { new_memory_share: 0.1, ..serial.clone() }),
        ["malloc keeps its memory", "jemalloc"]
    );
    assert_eq!(
        labels(&machine(machine_tree::hybrid()), &serial),
        ["1 thread, on a performance core"]
    );
    let openmp = |threads| Evidence { threads, has_openmp: true, ..Evidence::default() };
    assert_eq!(
        labels(&small, &openmp(4)),
        ["2 threads", "1 thread", "4 threads, one on each core", "2 threads, scattered"]
    );
    assert!(labels(&small, &Evidence { is_launcher: true, ..openmp(4) }).is_empty());
    let expected = [
        "8 threads",
        "4 threads",
        "2 threads",
        "8 threads, one on each core",
        "16 threads, on all SMT siblings",
        "4 threads, scattered",
        "4 threads, compact",
        "4 threads, spread over the caches",
        "interleaved memory",
    ];
    assert_eq!(labels(&machine(machine_tree::SMALL.tree()), &openmp(16)), expected);
}

#[test]
fn settings_become_words_and_keep_the_users_own_lists() {
    let environment = BTreeMap::from([("LD_PRELOAD".into(), "own.so".into())]);
    let line = CommandLine { eaves: "eaves".into(), environment, ranks: None };
    let preload = Setting::variable(Kind::Allocator, "LD_PRELOAD", "j.so");
    let two = Setting { threads: Some(2), ..Setting::new(Kind::Threads, "") };
    let interleaved =
        Setting { interleaves: true, cpus: vec![4, 5, 6, 0], ..Setting::new(Kind::Numa, "") };
    let words = |line: &CommandLine, settings: &[&Setting]| line.prefix(settings).join(" ");
    assert_eq!(words(&line, &[&two, &preload]), "env OMP_NUM_THREADS=2 LD_PRELOAD=own.so:j.so");
    assert_eq!(words(&line, &[&interleaved]), "eaves pin -C 4-6,0 --memory interleave --");
    assert_eq!(words(&line, &[&interleaved, &two]), "eaves pin -C 4-5 --memory interleave --");
    assert_eq!(
        words(&CommandLine { ranks: Some(4), ..line }, &[&Setting { ranks: Some(2), ..two }]),
        "eaves mpirun -n 2 -t 2 --"
    );
}

#[test]
fn the_model_stops_at_the_serial_time_and_at_the_bandwidth() {
    let bandwidth = |cores: usize| Some(cores.min(4) as f64);
    let model = |serial_seconds, bytes| ScalingModel {
        seconds: 10.0,
        serial_seconds,
        loops: vec![(10.0, bytes)],
        cores: 8,
        bandwidth: &bandwidth,
    };
    assert_eq!([1, 2, 8, 16].map(|it| model(0.0, 10.0).speedup(it)), [1.0, 2.0, 4.0, 4.0]);
    assert_eq!(model(2.0, 0.0).speedup(8), 10.0 / 3.0);
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn a_variables_values_survive_with_their_commas(values in prop::collection::vec("[a-z,= ']{0,4}", 1..4), other in ".{0,12}") {
        let list = Vec::from_iter(values.iter().map(|it| it.replace(',', r"\,"))).join(",");
        prop_assert_eq!(format!("A_1={list}").parse::<Variable>().unwrap().values, values);
        prop_assert!(other.parse::<Variable>().is_err() || other.contains('='));
    }
}
